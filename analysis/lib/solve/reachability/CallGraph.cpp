// SPDX-License-Identifier: MIT

#include "solve/reachability/CallGraph.h"
#include "sysweir/Errors.h"

using namespace llvm;

namespace sysweir {

Function &Node::function() const {
  assert(Body && "only code has blocks");
  if (!Lifted)
    Lifted = &module().functionOf(*Body, Entries ? *Entries : SideEntries());
  return *Lifted;
}

const Node *CallGraph::find(const Loaded &In, uint64_t Entry) const {
  NodeId Id = ByEntry.lookup({&In, Entry});
  return Id ? &Nodes[Id] : nullptr;
}

SmallVector<const Edge *, 1> CallGraph::edgesAt(const Node &From, uint64_t At,
                                                Edge::Kind What) const {
  SmallVector<const Edge *, 1> Found;
  for (const uint32_t *It = partition_point(
           From.Outgoing, [&](uint32_t I) { return Edges[I].From.At < At; });
       It != From.Outgoing.end() && Edges[*It].From.At == At; ++It)
    if (Edges[*It].What == What)
      Found.push_back(&Edges[*It]);
  return Found;
}

SmallVector<const Edge *, 1> CallGraph::callsAt(const Node &Caller,
                                                const Block &B) const {
  return B.isCall() ? edgesAt(Caller, B.Last, Edge::Call)
                    : SmallVector<const Edge *, 1>();
}

const Node *CallGraph::calleeAt(const Node &Caller, const Block &B) const {
  SmallVector<const Edge *, 1> Calls = callsAt(Caller, B);
  return Calls.empty() ? nullptr : &Nodes[Calls[0]->To];
}

bool CallGraph::isBoundByLoader(const Node &Caller, const Block &B) {
  return B.isCall() &&
         any_of(Caller.Body->xrefsFrom(B.Last), [](const Xref &L) {
           return L.What == Xref::CallThroughSlot ||
                  L.What == Xref::JumpThroughSlot;
         });
}

std::string CallGraph::describe(Location Where) const {
  const Node &N = Nodes[Where.Node];
  if (N.What == Node::Start)
    return "the start";
  std::string File = printable(N.In->name());
  if (N.What == Node::File)
    return File;
  return printable(N.Body ? N.module().describe(Where.At ? Where.At : N.entry())
                          : N.Data.Name.str()) +
         (File.empty() ? "" : " in " + File);
}

void CallGraph::connect(Edge New, Node To) {
  auto [Known, IsNew] = Ids.try_emplace(
      {To.In, To.Body, To.Data.Address, To.Data.Size}, Nodes.size());
  New.To = To.Id = Known->second;
  if (IsNew)
    Nodes.push_back(std::move(To));
  Nodes[New.To].Incoming.push_back(Edges.size());
  Node &From = Nodes[New.From.Node];
  auto *Place = From.Outgoing.end();
  while (From.Body && Place != From.Outgoing.begin() &&
         Edges[Place[-1]].From.At > New.From.At)
    --Place;
  From.Outgoing.insert(Place, Edges.size());
  Edges.push_back(New);
}

void CallGraph::load(Location From, const Loaded &File) {
  connect({From, 0, Edge::Invoked}, {Node::File, &File});
}

void CallGraph::enter(Location From, const Loaded &In, const Routine &Body,
                      uint64_t At, Edge::Kind What) {
  connect({From, 0, What, At != Body.Entry, At}, {Node::Code, &In, &Body});
  ByEntry.try_emplace({&In, At}, Edges.back().To);
}

void CallGraph::reach(Location From, const Loaded &In, NamedRange Data,
                      Edge::Kind What) {
  if (Data.Size)
    connect({From, 0, What}, {Node::Variable, &In, nullptr, Data});
}

void CallGraph::settle() {
  for (; Expanded < Nodes.size(); ++Expanded)
    expand(Nodes[Expanded]);
}

} // namespace sysweir
