// SPDX-License-Identifier: MIT
//
// What may be assumed of a stock function. An address is a constant here,
// counted from Module::base().

#ifndef SYSWEIR_LIB_LIFT_STOCK_STOCKFUNCTION_H
#define SYSWEIR_LIB_LIFT_STOCK_STOCKFUNCTION_H

#include "lift/CfgBuilder.h"
#include "lift/stock/StockModule.h"

namespace sysweir {

class StockFunction final : public Function {
public:
  StockFunction(const StockModule &File, const Routine &Body,
                const SideEntries &Entries);

private:
  Effects effectsOf(Statement &S) const override {
    return Machine.effectsOnControl(S.Address);
  }
  Value read(ValueDomain &In, const Value &Address,
             const Operation &Load) const override;
  std::optional<FunctionFacts::Slot>
  privateSlotAt(int64_t Offset) const override;
  /// Go's callees return results in their caller's frame, unseen.
  bool isSpecialisable() const override { return !IsGo; }

  bool isGoConstant(uint64_t Address, unsigned Size) const;
  std::optional<uint64_t> findFramePointer() const;
  bool frameLeaks() const;
  bool argumentsLeak();

  // In JumpTables.cpp.
  struct Probe {
    /// Where the jump's target was read, and the target. Zero for none.
    uint64_t Entry, To;
  };
  Probe probe(const Block &Jump, MachineState S, uint64_t Index,
              Reg Only = NoReg);
  std::optional<std::pair<Reg, uint64_t>> boundOnWay(const Block &From,
                                                     uint32_t Next) const;
  std::optional<uint64_t> lastIndexAt(uint32_t Jump, const MachineState &S);
  bool readJumpTables();
  bool computesTarget(const Block &Jump) const;
  void findBlocks(CfgBuilder &Builder, const SideEntries &Entries);

  const StockModule &File;
  bool IsGo, HasPrivateArguments = false;
};

} // namespace sysweir

#endif
