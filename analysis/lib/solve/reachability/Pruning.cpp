// SPDX-License-Identifier: MIT

#include "solve/reachability/Pruning.h"

using namespace llvm;

namespace sysweir {

/// Past any of these, an instruction is taken to run.
static constexpr size_t LongestChain = 5;
static constexpr unsigned MostChains = 512;
static constexpr uint64_t LargestRoutine = 64 << 10;

Pruning::Pruning(const CallGraph &Graph) : Graph(Graph) {}

void Pruning::findPaths() {
  Depth.assign(Graph.nodes().size(), Unreached);
  ReachedBy.assign(Graph.nodes().size(), 0);
  std::vector<NodeId> Queue = {0};
  Depth[0] = 0;
  for (size_t I = 0; I < Queue.size(); ++I) {
    for (uint32_t Index : Graph[Queue[I]].Outgoing) {
      const Edge &E = Graph.edge(Index);
      if (isLive(E.To) || !isLive(E.From))
        continue;
      Depth[E.To] = Depth[Queue[I]] + 1;
      ReachedBy[E.To] = Index;
      Queue.push_back(E.To);
    }
  }
}

std::vector<Edge> Pruning::pathTo(NodeId Id) const {
  assert(isLive(Id) && "only what is live has a path");
  std::vector<Edge> Path(Depth[Id]);
  for (Edge &Step : reverse(Path)) {
    Step = Graph.edge(ReachedBy[Id]);
    Id = Step.From.Node;
  }
  return Path;
}

/// The routine itself, its cold part or its jump table leads there.
bool Pruning::isOwnLabel(const Edge &E) const {
  if (!E.IsInside)
    return false;
  if (!Graph[E.From.Node].Body)
    return Graph[E.To].Body->JumpsIndirectly;
  return E.From.Node == E.To ||
         all_of(Graph[E.From.Node].Incoming, [&](uint32_t Index) {
           return Graph.edge(Index).From.Node == E.To;
         });
}

/// Each location of \p Chain calls the routine of the one before it.
bool Pruning::mayRun(SmallVectorImpl<Location> &Chain, unsigned &Budget) {
  const Node &Top = Graph[Chain.back().Node];
  if (!Budget || Top.Body->StartsInstruction.size() > LargestRoutine)
    return true;
  --Budget;
  Passed Arguments;
  for (Location S : reverse(Chain)) {
    const Evaluation &Known = Graph[S.Node].function().under(Arguments);
    if (!Known.reaches(S.At))
      return false;
    Arguments = Known.argumentsAt(S.At);
  }

  const Evaluation &OfTop = Graph[Chain.back().Node].function().under({});
  bool PassesOn =
      any_of(Top.In->File->machine().convention().Arguments, [&](Reg R) {
        const Choices *Set = OfTop.valueAt(Chain.back().At, R);
        return Set && Set->Registers;
      });
  if (Chain.size() == LongestChain || (Chain.size() > 1 && !PassesOn))
    return true;

  SmallVector<Location> Callers;
  for (uint32_t Index : Top.Incoming) {
    const Edge &E = Graph.edge(Index);
    if (!isLive(E.From) || isOwnLabel(E))
      continue;
    if (E.What != Edge::Call || E.IsInside)
      return true;
    Callers.push_back(E.From);
  }
  return Callers.empty() || any_of(Callers, [&](Location Caller) {
           Chain.push_back(Caller);
           bool Runs = mayRun(Chain, Budget);
           Chain.pop_back();
           return Runs;
         });
}

bool Pruning::confirm(Location S) {
  if (!Graph[S.Node].Body || Confirmed.contains(S.key()))
    return true;
  SmallVector<Location, LongestChain> Chain = {S};
  unsigned Budget = MostChains;
  bool Runs = !Dead.contains(S.key()) && mayRun(Chain, Budget);
  (Runs ? Confirmed : Dead).insert(S.key());
  return Runs;
}

std::vector<std::optional<size_t>>
Pruning::findWitnesses(ArrayRef<std::vector<Location>> Goals, bool Prunes) {
  std::vector<std::optional<size_t>> Witnesses;
  for (size_t Died = SIZE_MAX;
       std::exchange(Died, Dead.size()) != Dead.size();) {
    findPaths();
    // What confirmed one may have died since.
    Confirmed.clear();
    Witnesses.assign(Goals.size(), std::nullopt);
    for (auto [Locations, Witness] : zip_equal(Goals, Witnesses)) {
      for (auto [Index, S] : enumerate(Locations))
        if (isLive(S) &&
            (!Witness || Depth[S.Node] < Depth[Locations[*Witness].Node]))
          Witness = Index;
      if (Witness && Prunes && confirm(Locations[*Witness]))
        for (const Edge &Step : pathTo(Locations[*Witness].Node))
          confirm(Step.From);
    }
  }
  return Witnesses;
}

} // namespace sysweir
