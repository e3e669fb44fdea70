// SPDX-License-Identifier: MIT
//
// A module's code, decoded as it is asked for. The two front ends derive from
// this.

#ifndef SYSWEIR_LIB_LIFT_LIFTEDMODULE_H
#define SYSWEIR_LIB_LIFT_LIFTEDMODULE_H

#include "ir/Function.h"
#include "load/Scope.h"

namespace sysweir {

class Sweeper;

struct Bounds {
  Range Extent;
  /// When to try as code all that control is not seen to reach.
  enum Rule : uint8_t { Always, IfItJumpsIndirectly, Never } TriesAll;
  /// A symbol or an unwind table says that it is one function.
  bool IsDescribed = false;
  /// An arbitrary part of something longer.
  bool IsWindow = false;
};

/// A function, decoded straight through with no regard to its jumps.
struct LinearSweep {
  llvm::BitVector StartsInstruction;
  /// Sorted: those that it takes.
  std::vector<uint64_t> Addresses;
};

class LiftedModule : public Module {
public:
  LiftedModule();
  ~LiftedModule() override;

  /// The routine that control enters at \p Address, which must be code.
  const Routine &routineAt(uint64_t Address);
  Function &functionOf(const Routine &Body, const SideEntries &Entries);
  /// Of a described extent.
  const LinearSweep &linearSweepOf(Range Extent);
  virtual Instruction decode(uint64_t Address, AddressHints *Found) const {
    return Machine->decode(Address, Found);
  }

protected:
  using RoutineMap = llvm::DenseMap<uint64_t, std::unique_ptr<Routine>>;

  /// Chooses its bounds, and begins it.
  virtual Routine &find(uint64_t Address) = 0;
  virtual std::unique_ptr<Sweeper> makeSweeper(Routine &Out, Bounds) = 0;
  virtual std::unique_ptr<Function> makeFunction(const Routine &Body,
                                                 const SideEntries &) = 0;
  /// Sweeps it as far as its calls, unless \p Known has it.
  Routine &begin(RoutineMap &Known, uint64_t Entry, Bounds Within);
  /// Finishes every routine that has been begun.
  void settle();

  /// For all that follows.
  std::recursive_mutex Lock;
  /// For a program that moves between stacks or edits return addresses.
  bool EveryCallReturns = false;
  RoutineMap Routines;
  std::map<std::pair<const Routine *, SideEntries>, std::unique_ptr<Function>>
      Functions;

private:
  friend class Sweeper;
  struct Call {
    Sweeper *Caller;
    /// From is zero for a tail call.
    uint64_t From, To;
  };
  std::vector<std::unique_ptr<Sweeper>> Unfinished;
  std::vector<Call> NewCalls;
  std::vector<const Routine *> NewlyReturning;
  llvm::DenseMap<uint64_t, std::unique_ptr<LinearSweep>> LinearSweeps;
};

/// Every module of a scope is one.
inline LiftedModule &codeOf(const Loaded &In) {
  return static_cast<LiftedModule &>(*In.File);
}

} // namespace sysweir

#endif
