// SPDX-License-Identifier: MIT

#include "solve/values/ReachingDefs.h"
#include "solve/pointers/CallTargets.h"

using namespace llvm;

namespace sysweir {
namespace {

class Search {
public:
  explicit Search(const CallGraph &Graph) : Graph(Graph) {}
  void ask(Location Where, Reg R, std::vector<Location> Through);
  void askCallers(NodeId Callee, Reg R, const std::vector<Location> &Through);
  void take(Location Where, const Choices *Set, std::vector<Location> Through);
  std::vector<ReachingDef> finish();

  /// By routine, the registers whose value on entry has been looked for.
  DenseMap<NodeId, uint64_t> Asked;
  bool WantsAddresses = false;

private:
  struct Question {
    Location Where;
    Reg Register;
    std::vector<Location> Through;
  };

  const CallGraph &Graph;
  std::deque<Question> Work;
  std::vector<ReachingDef> Found;
};

void Search::ask(Location Where, Reg R, std::vector<Location> Through) {
  Work.push_back({Where, R, std::move(Through)});
}

void Search::askCallers(NodeId Callee, Reg R,
                        const std::vector<Location> &Through) {
  if (std::exchange(Asked[Callee], Asked[Callee] | regBit(R)) & regBit(R))
    return;
  for (uint32_t Index : Graph[Callee].Incoming) {
    const Edge &E = Graph.edge(Index);
    std::optional<std::vector<Location>> Calls = callsBy(Graph, E);
    if (!Calls)
      Found.push_back({E.From, std::nullopt, Through, /*IsBeyondCalls=*/true});
    for (Location Call : Calls.value_or(std::vector<Location>()))
      ask(Call, R, Through);
  }
}

void Search::take(Location Where, const Choices *Set,
                  std::vector<Location> Through) {
  if (!Set)
    return Found.push_back({Where, std::nullopt, Through});
  for (uint64_t Constant : Set->Constants)
    Found.push_back({Where, Constant, Through});
  Through.push_back(Where);
  for (uint64_t Rest = Set->Registers; Rest; Rest &= Rest - 1)
    askCallers(Where.Node, countr_zero(Rest), Through);
}

std::vector<ReachingDef> Search::finish() {
  for (; !Work.empty(); Work.pop_front()) {
    auto [Where, R, Through] = Work.front();
    const Evaluation &Known = Graph[Where.Node].function().under({});
    std::optional<uint64_t> Address = Known.addressAt(Where.At, R);
    if (Address && WantsAddresses)
      Found.push_back(
          {Where, Graph[Where.Node].module().base() + *Address, Through});
    else if (Known.reaches(Where.At))
      take(Where, Known.valueAt(Where.At, R), Through);
  }
  return std::move(Found);
}

} // namespace

std::optional<std::vector<Location>> callsBy(const CallGraph &Graph,
                                             const Edge &E) {
  // What comes in past the entry is unknown at that label already.
  if (E.IsInside)
    return std::vector<Location>();
  if (E.What == Edge::Call)
    return std::vector{E.From};
  return E.What == Edge::Pointer ? callsThrough(Graph, E) : std::nullopt;
}

std::vector<ReachingDef> reachingDefsAt(const CallGraph &Graph, Location Where,
                                        Reg R) {
  Search S(Graph);
  S.ask(Where, R, {});
  return S.finish();
}

std::vector<ReachingDef> reachingDefsOf(const CallGraph &Graph, Location Where,
                                        const Choices *Value) {
  Search S(Graph);
  S.take(Where, Value, {});
  return S.finish();
}

std::vector<ReachingDef> reachingDefsOfArgument(const CallGraph &Graph,
                                                NodeId Callee, Reg R) {
  Search S(Graph);
  S.WantsAddresses = true;
  S.askCallers(Callee, R, {{Callee, 0}});
  return S.finish();
}

DenseMap<NodeId, uint64_t> findWrappers(const CallGraph &Graph) {
  Search S(Graph);
  for (const Node &F : Graph.routines())
    for (uint64_t Site : F.Body->Sites)
      S.ask({F.Id, Site}, F.module().machine().convention().SyscallNumber, {});
  S.finish();
  return std::move(S.Asked);
}

} // namespace sysweir
