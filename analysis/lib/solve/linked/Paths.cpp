// SPDX-License-Identifier: MIT
//
// A search that counts calls and returns as steps, and moves inside a clone
// for free. Between two system calls a path first returns and then calls: once
// it has gone down into a callee it may not come back, since calls that return
// silently are stepped over.

#include "solve/linked/Paths.h"

using namespace llvm;

namespace sysweir {
namespace {

using Node = FlowGraph::Node;
using NodeId = FlowGraph::NodeId;

class Search {
public:
  /// Without \p Sets, the path may pass other system calls.
  Search(const CodeMap &Map, const FlowGraph &Graph, const Order *Sets)
      : Map(Map), Graph(Graph), Sets(Sets), Callers(Graph.Clones.size()),
        Seen(2 * Graph.Nodes.size()) {
    for (auto [Id, N] : enumerate(Graph.Nodes))
      if (N.What == Node::Call)
        for (FlowGraph::CloneId Callee : N.Choices)
          Callers[Callee].push_back(Id);
  }

  bool mayMake(const Node &N, uint32_t Number) const {
    return N.What == Node::Syscall && any_of(N.Choices, [&](uint32_t State) {
             return Graph.States[State].allows(Number);
           });
  }
  void startAt(FlowGraph::CloneId Clone, Step::Kind How) {
    step({Graph.Clones[Clone].Entry, false, NoTrail}, How, 0);
  }
  void startAfter(const Node &Syscall) {
    for (NodeId Next : Syscall.Successors)
      step({Next, true, NoTrail}, Step::Syscall, Syscall.Address);
  }
  Path find(uint32_t Number);

private:
  static constexpr size_t NoTrail = SIZE_MAX;
  struct Position {
    NodeId At;
    bool MayReturn;
    size_t Trail;
  };
  struct Footprint {
    Step::Kind How;
    FlowGraph::CloneId Into;
    uint64_t Address;
    size_t Previous;
  };

  void step(Position To, Step::Kind How, uint64_t Address) {
    Trails.push_back({How, Graph.Nodes[To.At].Clone, Address, To.Trail});
    Queue.push_back({To.At, To.MayReturn, Trails.size() - 1});
  }
  void returnFrom(FlowGraph::CloneId Clone, Step::Kind How, size_t Trail) {
    for (NodeId Call : Callers[Clone])
      for (NodeId Next : Graph.Nodes[Call].Successors)
        step({Next, true, Trail}, How, Graph.Nodes[Call].Address);
  }
  void expand(Position P);
  Path retrace(size_t Trail) const;

  const CodeMap &Map;
  const FlowGraph &Graph;
  const Order *Sets;
  std::vector<std::vector<NodeId>> Callers;
  BitVector Seen;
  std::deque<Position> Queue;
  std::vector<Footprint> Trails;
};

void Search::expand(Position P) {
  const Node &N = Graph.Nodes[P.At];
  bool GoesOn = N.What == Node::Plain || !Sets;
  if (N.What == Node::Call) {
    for (FlowGraph::CloneId Callee : N.Choices) {
      NodeId Entry = Graph.Clones[Callee].Entry;
      step({Entry, false, P.Trail},
           N.IsIndirect ? Step::CallThroughPointer : Step::Call, N.Address);
      GoesOn = GoesOn || Sets->mayReturnSilently(Entry);
    }
  } else if (N.What == Node::Return && P.MayReturn) {
    returnFrom(N.Clone, Step::Return, P.Trail);
  } else if (N.What == Node::LongJump && Sets) {
    for (FlowGraph::CloneId Setjmp : Graph.Setjmps)
      returnFrom(Setjmp, Step::LongJump, P.Trail);
  }
  if (GoesOn)
    for (NodeId Next : N.Successors)
      Queue.push_front({Next, P.MayReturn, P.Trail});
}

Path Search::retrace(size_t Trail) const {
  Path Steps;
  for (; Trail != NoTrail; Trail = Trails[Trail].Previous) {
    const Footprint &Print = Trails[Trail];
    if (const Function *Code = Graph.Clones[Print.Into].Code)
      Steps.push_back({Print.How, Map.describe(Code->Entry), Print.Address});
    else if (Print.How == Step::Syscall)
      Steps.push_back({Print.How, "generated code", 0});
    else if (Print.How == Step::Signal)
      Steps.push_back({Print.How, "", 0});
    // The pool is no function: its caller's instruction made the next step.
    else if (Print.How == Step::CallThroughPointer && !Steps.empty())
      Steps.back().Address = Print.Address;
  }
  std::reverse(Steps.begin(), Steps.end());
  return Steps;
}

Path Search::find(uint32_t Number) {
  while (!Queue.empty()) {
    Position P = Queue.front();
    Queue.pop_front();
    if (Seen.test(2 * P.At + P.MayReturn))
      continue;
    Seen.set(2 * P.At + P.MayReturn);

    const Node &N = Graph.Nodes[P.At];
    if (mayMake(N, Number)) {
      Trails.push_back({Step::Syscall, N.Clone, N.Address, P.Trail});
      return retrace(Trails.size() - 1);
    }
    expand(P);
  }
  return {};
}

} // namespace

Path findPathTo(const CodeMap &Map, const FlowGraph &Graph, uint32_t Number) {
  Search S(Map, Graph, nullptr);
  S.startAt(Graph.Start, Step::Start);
  Path Found = S.find(Number);
  if (Found.empty() && Graph.Handler) {
    S.startAt(*Graph.Handler, Step::Signal);
    Found = S.find(Number);
  }
  // What is left is reached by ways that the graph does not show.
  for (FlowGraph::NodeId Id = 0; Found.empty() && Id < Graph.Nodes.size(); ++Id)
    if (const Node &N = Graph.Nodes[Id];
        S.mayMake(N, Number) && Graph.Clones[N.Clone].Code)
      Found.push_back({Step::Syscall,
                       Map.describe(Graph.Clones[N.Clone].Code->Entry),
                       N.Address});
  if (Found.empty() && any_of(Graph.States, [&](const Policy::State &Open) {
        return Open.allows(Number);
      }))
    Found.push_back({Step::Syscall, "generated code", 0});
  return Found;
}

Path findPathBetween(const CodeMap &Map, const FlowGraph &Graph,
                     const Order &Sets, uint32_t First, uint32_t Next) {
  Search S(Map, Graph, &Sets);
  for (const Node &N : Graph.Nodes)
    if (S.mayMake(N, First))
      S.startAfter(N);
  return S.find(Next);
}

} // namespace sysweir
