// SPDX-License-Identifier: MIT
//
// Finds the instructions of one routine. A front end adds the addresses that
// they take.

#ifndef SYSWEIR_LIB_LIFT_SWEEPER_H
#define SYSWEIR_LIB_LIFT_SWEEPER_H

#include "lift/LiftedModule.h"

namespace sysweir {

class Sweeper {
public:
  Sweeper(LiftedModule &File, Routine &Out, Bounds Within)
      : File(File), Machine(File.machine()), Out(Out), Within(Within) {}
  virtual ~Sweeper() = default;

  void start();
  /// The callee of \p Call returns. Zero stands for a tail call.
  void resume(uint64_t Call);
  void finish();

protected:
  struct Decoded {
    uint64_t Address;
    Instruction What;
    AddressHints Found;
  };

  /// Before the first instruction, for each, and after the last.
  virtual void seed() = 0;
  virtual void visit(const Decoded &D) = 0;
  virtual void conclude() = 0;

  /// The slot that an indirect call or jump goes through, or zero.
  uint64_t slotCalledBy(const Decoded &D) const;
  /// For a Case or a Label.
  void lead(uint64_t From, uint64_t To, Xref::Kind What);
  void addUnwindXrefs(Range Starts);
  void readJumpTable(uint64_t From, uint64_t Table);

  LiftedModule &File;
  const Target &Machine;
  Routine &Out;
  Bounds Within;

private:
  void drain();
  uint64_t follow(uint64_t Address, bool IsCertain);
  bool endsThread(llvm::ArrayRef<Decoded> Run) const;
  void keep(const Decoded &D, bool IsCertain);
  void stepOverUndecodable(uint64_t Address);
  void goOn(uint64_t From, const Instruction &I, bool IsCertain);
  void transfer(uint64_t From, uint64_t To, bool IsCall);
  void transferThrough(uint64_t From, uint64_t Slot, bool IsCall);
  void transferIndirectly(const Decoded &D);
  void markReturning();
  bool startsAnotherTable(uint64_t Address);

  llvm::BitVector IsCovered;
  /// With whether control surely gets there.
  std::vector<std::pair<uint64_t, bool>> Work;
  /// The sites that end their thread, unless a jump brings another number.
  llvm::SmallVector<uint64_t, 0> Endings;
};

} // namespace sysweir

#endif
