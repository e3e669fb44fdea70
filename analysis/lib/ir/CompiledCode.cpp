// SPDX-License-Identifier: MIT

#include "ir/CompiledCode.h"
#include "llvm/ADT/DenseSet.h"

using namespace llvm;

namespace sysweir {

void CompiledCode::add(const FunctionFacts &Record) {
  Records.push_back(&Record);
  DenseSet<uint64_t> Marks;
  bool CallsByAddress = false;
  for (const FunctionFacts::Flow &Step : Record.Flows) {
    if (Step.To.What == Place::Field)
      Marks.insert(Step.To.Number);
    // The backend may have made such a call of a direct one, uncounted.
    CallsByAddress |=
        Step.From.What == Place::Address && Step.To.What == Place::Callee;
  }
  unsigned Set = Place::IntegerSlots, Needed = 0;
  for (unsigned Count = 0; !Marks.empty() && Count <= Place::IntegerSlots;
       ++Count) {
    if (Marks.contains(marked::passes(Count).Number) && !CallsByAddress)
      Set = Count;
    if (Marks.contains(marked::needs(Count).Number))
      Needed = Count;
  }
  SlotsSet = std::max(SlotsSet, Set);
  SlotsNeeded = std::min(SlotsNeeded, Needed);
}

bool CompiledCode::covers(uint64_t Address) const {
  return Extent.contains(Address) && !assemblyAt(Address);
}

std::optional<FunctionFacts::Assembly>
CompiledCode::assemblyAt(uint64_t Address) const {
  for (const FunctionFacts *F : Records)
    for (const FunctionFacts::Assembly &Assembly : F->InlineAssembly)
      if (Assembly.contains(Address))
        return Assembly;
  return std::nullopt;
}

uint32_t CompiledCode::outputsBefore(uint64_t Address) const {
  uint32_t Outputs = 0;
  for (const FunctionFacts *F : Records) {
    for (const FunctionFacts::Assembly &Statement : F->InlineAssembly) {
      const FunctionFacts::Jump *Goto = jumpAt(Statement.Begin);
      if (Statement.End == Address ||
          (Goto && is_contained(Goto->Targets, Address)))
        Outputs |= Statement.Outputs;
    }
  }
  return Outputs;
}

bool CompiledCode::storesInto(Place Field) const {
  return any_of(Records, [&](const FunctionFacts *F) {
    return any_of(F->Flows, [&](const FunctionFacts::Flow &Step) {
      return Step.To.key() == Field.key();
    });
  });
}

bool CompiledCode::isJumpTarget(uint64_t Address) const {
  return any_of(facts().IndirectJumps, [&](const FunctionFacts::Jump &J) {
    return is_contained(J.Targets, Address);
  });
}

bool CompiledCode::callReturns(uint64_t Address) const {
  return any_of(Records, [&](const FunctionFacts *F) {
    return !is_contained(F->NoReturnCalls, Address);
  });
}

std::optional<FunctionFacts::Slot>
CompiledCode::privateSlotAt(int64_t Offset) const {
  std::optional<FunctionFacts::Slot> Found;
  for (const FunctionFacts *F : Records) {
    auto Slot = find_if(F->PrivateSlots, [&](FunctionFacts::Slot S) {
      return uint64_t(Offset) - S.Offset < S.Size;
    });
    if (Slot == F->PrivateSlots.end())
      return std::nullopt;
    Found = *Slot;
  }
  return Found;
}

const FunctionFacts::Jump *CompiledCode::jumpAt(uint64_t Address) const {
  for (const FunctionFacts::Jump &J : facts().IndirectJumps)
    if (J.Address == Address)
      return &J;
  return nullptr;
}

} // namespace sysweir
