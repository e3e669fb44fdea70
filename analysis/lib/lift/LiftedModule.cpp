// SPDX-License-Identifier: MIT
//
// The code after a call waits until the callee is seen to return. So a routine
// is swept together with all that it calls in its module, on one worklist, and
// the result does not depend on which of them was asked for first.

#include "lift/Sweeper.h"

using namespace llvm;

namespace sysweir {

LiftedModule::LiftedModule() = default;
LiftedModule::~LiftedModule() = default;

Routine &LiftedModule::begin(RoutineMap &Known, uint64_t Entry, Bounds Within) {
  std::unique_ptr<Routine> &Body = Known[Entry];
  if (!Body) {
    Body = std::make_unique<Routine>(Routine{Entry, Within.Extent});
    Unfinished.emplace_back(makeSweeper(*Body, Within))->start();
  }
  return *Body;
}

void LiftedModule::settle() {
  DenseMap<const Routine *, SmallVector<Call, 1>> Waiting;
  while (!NewCalls.empty() || !NewlyReturning.empty()) {
    for (const Call &New : std::exchange(NewCalls, {})) {
      if (const Routine &Callee = find(New.To);
          Callee.Returns || EveryCallReturns)
        New.Caller->resume(New.From);
      else
        Waiting[&Callee].push_back(New);
    }
    for (const Routine *Callee : std::exchange(NewlyReturning, {})) {
      for (const Call &Old : Waiting.lookup(Callee))
        Old.Caller->resume(Old.From);
      Waiting.erase(Callee);
    }
  }
  for (const std::unique_ptr<Sweeper> &Each : std::exchange(Unfinished, {}))
    Each->finish();
}

const Routine &LiftedModule::routineAt(uint64_t Address) {
  std::lock_guard Guard(Lock);
  const Routine &Found = find(Address);
  settle();
  return Found;
}

Function &LiftedModule::functionOf(const Routine &Body,
                                   const SideEntries &Entries) {
  std::unique_lock Guard(Lock);
  if (auto Known = Functions.find({&Body, Entries}); Known != Functions.end())
    return *Known->second;
  // Other threads may lift other routines meanwhile, or this one too.
  Guard.unlock();
  std::unique_ptr<Function> Made = makeFunction(Body, Entries);
  Guard.lock();
  return *Functions.try_emplace({&Body, Entries}, std::move(Made))
              .first->second;
}

const LinearSweep &LiftedModule::linearSweepOf(Range Extent) {
  std::lock_guard Guard(Lock);
  std::unique_ptr<LinearSweep> &Known = LinearSweeps[Extent.Begin];
  if (Known)
    return *Known;
  Known = std::make_unique<LinearSweep>();
  Known->StartsInstruction.resize(Extent.End - Extent.Begin);
  for (uint64_t At = Extent.Begin; At < Extent.End;) {
    Instruction I = Machine->decode(At);
    Known->StartsInstruction.set(At - Extent.Begin);
    if (I.What == Instruction::Plain && I.Target)
      Known->Addresses.push_back(I.Target);
    At += std::max<uint8_t>(I.Size, 1);
  }
  sort(Known->Addresses);
  return *Known;
}

} // namespace sysweir
