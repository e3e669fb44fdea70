// SPDX-License-Identifier: MIT
//
// What one call may reach, given what Constraints.cpp has found for its
// function.

#include "solve/pointers/CallTargets.h"
#include "runtime/Libc.h"
#include "runtime/Musl.h"
#include "llvm/ADT/SetVector.h"

using namespace llvm;

namespace sysweir {

unsigned slotsNeededBy(const Node &F) {
  const CompiledCode *Compiled = F.Body->Compiled;
  return Compiled && Compiled->Extent.Begin == F.entry() ? Compiled->SlotsNeeded
                                                         : 0;
}

unsigned slotsSetBy(const Node &F) {
  return F.Body->Compiled ? F.Body->Compiled->SlotsSet : Place::IntegerSlots;
}

bool CallTargets::leavesProgram(const Node &Caller, const Block &Call) const {
  if (Caller.is(musl::CallsVdso))
    return !Graph.calleeAt(Caller, Call);
  return any_of(
      Caller.module().facts().referencesIn({Call.Last, Call.Last + 1}),
      [](const Layout::Reference &R) {
        return R.What == Layout::Reference::TlsCall;
      });
}

/// libc's resolvers that call nothing return a function whose address they
/// take.
Callees CallTargets::chosenAt(const Node &Caller, const Block &Call) const {
  Callees Chosen;
  for (const Edge *E : Graph.edgesAt(Caller, Call.Last, Edge::Invoked)) {
    const Node &Resolver = Graph[E->To];
    if (!Resolver.Body)
      continue;
    size_t Count = Chosen.Named.size();
    for (uint32_t Index : Resolver.Outgoing) {
      const Edge &Taken = Graph.edge(Index);
      Chosen.IncludesPool |= Taken.IsInside;
      if (Taken.What == Edge::Pointer && Graph[Taken.To].Body)
        Chosen.Named.push_back(&Graph[Taken.To]);
    }
    Chosen.IncludesPool |=
        Count == Chosen.Named.size() ||
        !libc::isGlibc(Resolver.In->object().Soname) ||
        any_of(Resolver.blocks(), std::mem_fn(&Block::mayCall));
  }
  return Chosen;
}

Callees CallTargets::of(const Node &Caller, const Block &Call) const {
  if (const Node *Direct = Graph.calleeAt(Caller, Call))
    return {{Direct}};
  if (leavesProgram(Caller, Call))
    return {};
  if (CallGraph::isBoundByLoader(Caller, Call))
    return chosenAt(Caller, Call);
  Callees Result = Indirect[Caller.Id];
  // It calls an address that no fact accounts for, or a buffer of code.
  if (Call.What == Block::IndirectJump || !Caller.Body->hasFactsAt(Call.Last) ||
      Caller.function().statementsOf(Call).back().What.Target) {
    Result.IncludesPool |= !Caller.is(musl::Clone);
    return Result;
  }
  Result.SlotsSet = slotsSetBy(Caller);
  erase_if(Result.Named,
           [&](const Node *F) { return slotsNeededBy(*F) > Result.SlotsSet; });
  return Result;
}

std::vector<const Node *> CallTargets::withUnknownCallers() const {
  std::vector<const Node *> All = Pool;
  append_range(All, SignalHandlers.Named);
  return All;
}

std::vector<const Node *> CallTargets::all() const {
  SetVector<const Node *, std::vector<const Node *>> All;
  for (const Node *F : withUnknownCallers())
    All.insert(F);
  for (const Callees &Some : Indirect)
    All.insert(Some.Named.begin(), Some.Named.end());
  return All.takeVector();
}

} // namespace sysweir
