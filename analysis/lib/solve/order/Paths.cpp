// SPDX-License-Identifier: MIT
//
// A search that counts calls and returns as steps, and moves inside a clone
// for free. Between two system calls a path first returns and then calls: once
// it has gone down into a callee it may not come back, since calls that return
// silently are stepped over.

#include "solve/order/Paths.h"

using namespace llvm;

namespace sysweir {
namespace {

using Point = FlowGraph::Point;
using PointId = FlowGraph::PointId;

std::string nameOf(const Node &F) { return F.module().describe(F.entry()); }

class Search {
public:
  /// Without \p Sets, the path may pass other system calls.
  Search(const FlowGraph &Graph, const Order *Sets)
      : Graph(Graph), Sets(Sets), Callers(Graph.Clones.size()),
        Seen(2 * Graph.Points.size()) {
    for (auto [Id, N] : enumerate(Graph.Points))
      if (N.What == Point::Call)
        for (FlowGraph::CloneId Callee : N.Choices)
          Callers[Callee].push_back(Id);
  }

  bool mayMake(const Point &N, uint32_t Number) const {
    return N.What == Point::Syscall && any_of(N.Choices, [&](uint32_t State) {
             return Graph.States[State].allows(Number);
           });
  }
  void startAt(FlowGraph::CloneId Clone, Step::Kind How) {
    step({Graph.Clones[Clone].Entry, false, NoTrail}, How, 0);
  }
  void startAfter(const Point &Syscall) {
    for (PointId Next : Syscall.Successors)
      step({Next, true, NoTrail}, Step::Syscall, Syscall.Address);
  }
  Path find(uint32_t Number);

private:
  static constexpr size_t NoTrail = SIZE_MAX;
  struct Position {
    PointId At;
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
    Trails.push_back({How, Graph.Points[To.At].Clone, Address, To.Trail});
    Queue.push_back({To.At, To.MayReturn, Trails.size() - 1});
  }
  void returnFrom(FlowGraph::CloneId Clone, Step::Kind How, size_t Trail) {
    for (PointId Call : Callers[Clone])
      for (PointId Next : Graph.Points[Call].Successors)
        step({Next, true, Trail}, How, Graph.Points[Call].Address);
  }
  void expand(Position P);
  Path retrace(size_t Trail) const;

  const FlowGraph &Graph;
  const Order *Sets;
  std::vector<std::vector<PointId>> Callers;
  BitVector Seen;
  std::deque<Position> Queue;
  std::vector<Footprint> Trails;
};

void Search::expand(Position P) {
  const Point &N = Graph.Points[P.At];
  bool GoesOn = N.What == Point::Plain || !Sets;
  if (N.What == Point::Call) {
    for (FlowGraph::CloneId Callee : N.Choices) {
      PointId Entry = Graph.Clones[Callee].Entry;
      step({Entry, false, P.Trail},
           N.IsIndirect ? Step::CallThroughPointer : Step::Call, N.Address);
      GoesOn = GoesOn || Sets->mayReturnSilently(Entry);
    }
  } else if (N.What == Point::Return && P.MayReturn) {
    returnFrom(N.Clone, Step::Return, P.Trail);
  } else if (N.What == Point::LongJump && Sets) {
    for (FlowGraph::CloneId Setjmp : Graph.Setjmps)
      returnFrom(Setjmp, Step::LongJump, P.Trail);
  }
  if (GoesOn)
    for (PointId Next : N.Successors)
      Queue.push_front({Next, P.MayReturn, P.Trail});
}

Path Search::retrace(size_t Trail) const {
  Path Steps;
  for (; Trail != NoTrail; Trail = Trails[Trail].Previous) {
    const Footprint &Print = Trails[Trail];
    if (const Node *Code = Graph.Clones[Print.Into].Code)
      Steps.push_back({Print.How, nameOf(*Code), Print.Address});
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

    const Point &N = Graph.Points[P.At];
    if (mayMake(N, Number)) {
      Trails.push_back({Step::Syscall, N.Clone, N.Address, P.Trail});
      return retrace(Trails.size() - 1);
    }
    expand(P);
  }
  return {};
}

} // namespace

Path findPathTo(const FlowGraph &Graph, uint32_t Number) {
  Search S(Graph, nullptr);
  S.startAt(Graph.Start, Step::Start);
  Path Found = S.find(Number);
  if (Found.empty() && Graph.Handler) {
    S.startAt(*Graph.Handler, Step::Signal);
    Found = S.find(Number);
  }
  // What is left is reached by ways that the graph does not show.
  for (FlowGraph::PointId Id = 0; Found.empty() && Id < Graph.Points.size();
       ++Id)
    if (const Point &N = Graph.Points[Id];
        S.mayMake(N, Number) && Graph.Clones[N.Clone].Code)
      Found.push_back(
          {Step::Syscall, nameOf(*Graph.Clones[N.Clone].Code), N.Address});
  if (Found.empty() && any_of(Graph.States, [&](const Policy::State &Open) {
        return Open.allows(Number);
      }))
    Found.push_back({Step::Syscall, "generated code", 0});
  return Found;
}

Path findPathBetween(const FlowGraph &Graph, const Order &Sets, uint32_t First,
                     uint32_t Next) {
  Search S(Graph, &Sets);
  for (const Point &N : Graph.Points)
    if (S.mayMake(N, First))
      S.startAfter(N);
  return S.find(Next);
}

} // namespace sysweir
