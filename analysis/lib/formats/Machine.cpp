// SPDX-License-Identifier: MIT

#include "sysweir/Machine.h"

using namespace llvm;

namespace sysweir {

Machine::Cursor Machine::inContext(uint32_t Context, uint32_t Node) const {
  uint16_t Split = P.Contexts[Context].Splits[Node];
  return Split == SYSFLOW_NO_SPLIT ? Node : P.nodeCount() + Split;
}

Machine::Cursor Machine::start() const {
  return P.Contexts.empty() ? SYSFLOW_NODE_START
                            : inContext(0, SYSFLOW_NODE_START);
}

const Policy::Row &Machine::next(Cursor At) const {
  if (split(At))
    return split(At)->Next;
  if (At < SYSFLOW_NODE_FIRST_STATE)
    return At == SYSFLOW_NODE_START ? P.Start : P.Handler;
  At -= SYSFLOW_NODE_FIRST_STATE;
  return At < P.States.size() ? P.States[At].Next
                              : P.Landings[At - P.States.size()].Next;
}

uint32_t Machine::phase(Cursor At) const {
  return split(At) ? P.Contexts[split(At)->Context].Phase : 0;
}

const Policy::State *Machine::state(Cursor At) const {
  uint32_t Index = node(At) - SYSFLOW_NODE_FIRST_STATE;
  return Index < P.States.size() ? &P.States[Index] : nullptr;
}

const ArgumentRules &Machine::arguments(Cursor At) const {
  return split(At) ? split(At)->Arguments : state(At)->Arguments;
}

std::vector<Machine::Move> Machine::walk(ArrayRef<Cursor> From,
                                         Signals Arriving) const {
  uint32_t Sigaction = *syscallNumber(P.Architecture, "rt_sigaction");
  if (none_of(P.States, [&](const auto &S) { return S.allows(Sigaction); }))
    Arriving = Signals::None;
  std::vector<Move> Moves;
  BitVector Seen(2 * size());
  auto Add = [&](Cursor To, size_t Previous, bool IsCall) {
    if (!Seen.test(2 * To + IsCall))
      Moves.push_back({To, Previous, IsCall});
    Seen.set(2 * To + IsCall);
  };
  for (Cursor First : From)
    Add(First, Moves.size(), false);
  for (size_t I = 0; I < Moves.size(); ++I) {
    Cursor At = Moves[I].To;
    for (unsigned State : next(At).set_bits())
      Add(enter(At, SYSFLOW_NODE_FIRST_STATE + State), I, true);
    if (Arriving == Signals::None)
      continue;
    Add(handler(At), I, false);
    Add(enter(handler(At), node(At)), I, false);
    for (size_t Node = P.nodeCount() - P.Landings.size();
         node(At) == SYSFLOW_NODE_HANDLER && Node < P.nodeCount(); ++Node)
      Add(enter(At, Node), I, false);
  }
  return Moves;
}

std::vector<std::vector<Machine::Cursor>> Machine::phases() const {
  std::vector<std::vector<Cursor>> Phases;
  for (const Move &M : walk(start(), Signals::Any)) {
    Phases.resize(std::max<size_t>(Phases.size(), phase(M.To) + 1));
    Phases[phase(M.To)].push_back(M.To);
  }
  return Phases;
}

AllowedCalls Machine::reach(ArrayRef<Cursor> From) const {
  AllowedCalls Calls{P.Architecture};
  for (const Move &M : walk(From, Signals::Any))
    if (M.IsCall)
      Calls.add(state(M.To)->Number, arguments(M.To));
  P.limitMappings(Calls);
  return Calls;
}

} // namespace sysweir
