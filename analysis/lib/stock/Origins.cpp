// SPDX-License-Identifier: MIT

#include "Origins.h"

using namespace llvm;

namespace sysweir {
namespace {

class Search {
public:
  explicit Search(const CallGraph &Graph) : Graph(Graph) {}
  void ask(Spot Where, Reg R, std::vector<Spot> Through);
  void askCallers(NodeId Callee, Reg R, const std::vector<Spot> &Through);
  void take(Spot Where, const Choices *Set, std::vector<Spot> Through);
  std::vector<Origin> finish();

private:
  struct Question {
    Spot Where;
    Reg Register;
    std::vector<Spot> Through;
  };

  const CallGraph &Graph;
  std::deque<Question> Work;
  std::set<std::pair<NodeId, Reg>> Asked;
  std::vector<Origin> Found;
};

void Search::ask(Spot Where, Reg R, std::vector<Spot> Through) {
  Work.push_back({Where, R, std::move(Through)});
}

void Search::askCallers(NodeId Callee, Reg R,
                        const std::vector<Spot> &Through) {
  if (!Asked.emplace(Callee, R).second)
    return;
  for (uint32_t Index : Graph[Callee].Incoming) {
    const Edge &E = Graph.edge(Index);
    // What comes in past the entry is unknown at that label already.
    if (E.What == Edge::Inside)
      continue;
    std::optional<std::vector<Spot>> Calls;
    if (E.What == Edge::Call)
      Calls = {E.From};
    else if (E.What == Edge::Pointer)
      Calls = callsThrough(Graph, E);
    if (!Calls)
      Found.push_back({E.From, std::nullopt, Through, /*IsBeyondCalls=*/true});
    for (Spot Call : Calls.value_or(std::vector<Spot>()))
      ask(Call, R, Through);
  }
}

void Search::take(Spot Where, const Choices *Set, std::vector<Spot> Through) {
  if (!Set)
    return Found.push_back({Where, std::nullopt, Through});
  for (uint64_t Constant : Set->Constants)
    Found.push_back({Where, Constant, Through});
  Through.push_back(Where);
  for (uint64_t Rest = Set->Registers; Rest; Rest &= Rest - 1)
    askCallers(Where.Node, countr_zero(Rest), Through);
}

std::vector<Origin> Search::finish() {
  for (; !Work.empty(); Work.pop_front()) {
    auto [Where, R, Through] = Work.front();
    const Findings &Known = Graph.outlineOf(Where.Node).under({});
    if (Known.reaches(Where.At))
      take(Where, Known.valueAt(Where.At, R), Through);
  }
  return std::move(Found);
}

} // namespace

std::vector<Origin> originsAt(const CallGraph &Graph, Spot Where, Reg R) {
  Search S(Graph);
  S.ask(Where, R, {});
  return S.finish();
}

std::vector<Origin> originsOf(const CallGraph &Graph, Spot Where,
                              const Choices *Value) {
  Search S(Graph);
  S.take(Where, Value, {});
  return S.finish();
}

std::vector<Origin> originsOfArgument(const CallGraph &Graph, NodeId Callee,
                                      Reg R) {
  Search S(Graph);
  S.askCallers(Callee, R, {{Callee, 0}});
  return S.finish();
}

} // namespace sysweir
