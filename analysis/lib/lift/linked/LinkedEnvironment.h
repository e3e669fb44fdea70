// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_LIB_LIFT_LINKED_LINKEDENVIRONMENT_H
#define SYSWEIR_LIB_LIFT_LINKED_LINKEDENVIRONMENT_H

#include "ir/Interpreter.h"
#include "load/CodeMap.h"

namespace sysweir {

/// A program with the linker's and the compiler's facts.
class LinkedEnvironment final : public Environment {
public:
  LinkedEnvironment(const CodeMap &Map, const Target &Machine)
      : Map(Map), Machine(Machine) {}

  const CallingConvention &convention() const override {
    return Machine.convention();
  }
  void forEachInstruction(const Block &B, Consumer Use) const override;
  Value read(ValueDomain &Domain, const Value &Address,
             unsigned Size) const override;
  std::optional<FunctionFacts::Slot>
  privateSlotAt(const Function &F, int64_t Offset) const override;
  bool knowsArrays() const override { return true; }
  bool returnsTwice(const Block &B) const override;
  std::optional<Equality> learnedOnWay(const Block &From, uint32_t Next,
                                       const MachineState &S) const override;

  /// \p Own, the effects of an instruction of \p B, amid what assembly and
  /// signal handlers may do that no instruction shows.
  Effects withHiddenWrites(const Block &B, uint64_t Address, Effects Own) const;

private:
  const CodeMap &Map;
  const Target &Machine;
};

} // namespace sysweir

#endif
