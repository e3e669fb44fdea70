// SPDX-License-Identifier: MIT
//
// Dijkstra's search, in which calls and returns cost, and moves inside a clone
// are free. A path first returns and then calls: once it has gone down into a
// callee it may not come back, since calls that return are stepped over. So
// each return has its own call. The pool, longjmp and throws cost the most, as
// few of their edges are ever taken.

#include "solve/order/Paths.h"
#include <queue>

using namespace llvm;

namespace sysweir {
namespace {

using Point = FlowGraph::Point;
using PointId = FlowGraph::PointId;

constexpr unsigned ThroughPointer = 4, ThroughPool = 1000;

std::string nameOf(const Node &F) { return F.module().describe(F.entry()); }

bool mayMake(const FlowGraph &Graph, const Point &N, uint32_t Number) {
  return N.What == Point::Syscall && any_of(N.Choices, [&](uint32_t State) {
           return Graph.States[State].allows(Number);
         });
}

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

  void startAt(FlowGraph::CloneId Clone, Step::Kind How) {
    step({0, Graph.Clones[Clone].Entry, false, NoTrail}, How, nullptr);
  }
  void startAfter(uint32_t Number) {
    for (const Point &N : Graph.Points)
      if (mayMake(Graph, N, Number))
        for (PointId Next : N.Successors)
          step({0, Next, true, NoTrail}, Step::Syscall, &N);
  }
  /// To a point that \p IsGoal accepts. It never makes the calls in Avoided.
  Path find(function_ref<bool(const Point &)> IsGoal);
  /// Of the path that was found: its last point, and the calls that lead down
  /// to that, from the innermost.
  std::vector<const Point *> lastCalls() const;

  DenseSet<const Point *> Avoided;

private:
  static constexpr size_t NoTrail = SIZE_MAX;
  struct Position {
    unsigned Cost;
    PointId At;
    bool MayReturn;
    size_t Trail;

    bool operator<(const Position &Other) const {
      return std::tie(Cost, Trail) > std::tie(Other.Cost, Other.Trail);
    }
  };
  struct Footprint {
    Step::Kind How;
    FlowGraph::CloneId Into;
    /// The call or the system call, or null.
    const Point *By;
    size_t Previous;
  };

  void step(Position To, Step::Kind How, const Point *By) {
    FlowGraph::CloneId Into = Graph.Points[To.At].Clone;
    Trails.push_back({How, Into, By, To.Trail});
    To.Cost +=
        !Graph.Clones[Into].Code || How == Step::LongJump || How == Step::Throw
            ? ThroughPool
        : By && By->IsIndirect ? ThroughPointer
                               : 1;
    Queue.push({To.Cost, To.At, To.MayReturn, Trails.size() - 1});
  }
  void returnFrom(FlowGraph::CloneId Clone, Step::Kind How, Position P) {
    for (PointId Call : Callers[Clone])
      for (PointId Next : Graph.Points[Call].Successors)
        step({P.Cost, Next, true, P.Trail}, How, &Graph.Points[Call]);
  }
  void expand(Position P);
  Path retrace() const;

  const FlowGraph &Graph;
  const Order *Sets;
  std::vector<std::vector<PointId>> Callers;
  BitVector Seen;
  std::priority_queue<Position> Queue;
  std::vector<Footprint> Trails;
};

void Search::expand(Position P) {
  const Point &N = Graph.Points[P.At];
  bool GoesOn = N.What == Point::Plain || !Sets;
  if (N.What == Point::Call) {
    for (FlowGraph::CloneId Callee : N.Choices) {
      PointId Entry = Graph.Clones[Callee].Entry;
      if (!Avoided.contains(&N))
        step({P.Cost, Entry, false, P.Trail},
             N.IsIndirect ? Step::CallThroughPointer : Step::Call, &N);
      GoesOn = GoesOn || Sets->mayReturn(Entry);
      if (N.Unwind && (!Sets || Sets->mayThrow(Entry)))
        step({P.Cost, N.Unwind, P.MayReturn, P.Trail}, Step::Throw, &N);
    }
  } else if (N.What == Point::Return && P.MayReturn) {
    returnFrom(N.Clone, Step::Return, P);
  } else if (N.What == Point::Throw && P.MayReturn) {
    for (PointId Id : Callers[N.Clone])
      if (const Point &Call = Graph.Points[Id]; Call.Unwind)
        step({P.Cost, Call.Unwind, true, P.Trail}, Step::Throw, &Call);
  } else if (N.What == Point::LongJump) {
    for (FlowGraph::CloneId Setjmp : Graph.Setjmps)
      returnFrom(Setjmp, Step::LongJump, P);
  }
  if (GoesOn)
    for (PointId Next : N.Successors)
      Queue.push({P.Cost, Next, P.MayReturn, P.Trail});
}

Path Search::retrace() const {
  Path Steps;
  for (size_t Trail = Trails.size() - 1; Trail != NoTrail;
       Trail = Trails[Trail].Previous) {
    const Footprint &Print = Trails[Trail];
    uint64_t Address = Print.By ? Print.By->Address : 0;
    if (const Node *Code = Graph.Clones[Print.Into].Code)
      Steps.push_back({Print.How, nameOf(*Code), Address});
    else if (Print.How == Step::Syscall)
      Steps.push_back({Print.How, "generated code", 0});
    else if (Print.How == Step::Signal)
      Steps.push_back({Print.How, "", 0});
    // The pool is no function: its caller's instruction made the next step.
    else if (Print.How == Step::CallThroughPointer && !Steps.empty())
      Steps.back().Address = Address;
  }
  std::reverse(Steps.begin(), Steps.end());
  return Steps;
}

std::vector<const Point *> Search::lastCalls() const {
  std::vector<const Point *> Calls = {Trails.back().By};
  for (size_t Trail = Trails.back().Previous;
       is_contained({Step::Call, Step::CallThroughPointer}, Trails[Trail].How);
       Trail = Trails[Trail].Previous)
    Calls.push_back(Trails[Trail].By);
  return Calls;
}

Path Search::find(function_ref<bool(const Point &)> IsGoal) {
  while (!Queue.empty()) {
    Position P = Queue.top();
    Queue.pop();
    if (Seen.test(2 * P.At + P.MayReturn))
      continue;
    Seen.set(2 * P.At + P.MayReturn);

    const Point &N = Graph.Points[P.At];
    if (IsGoal(N)) {
      Trails.push_back({Step::Syscall, N.Clone, &N, P.Trail});
      return retrace();
    }
    expand(P);
  }
  return {};
}

/// The innermost of \p Calls whose own constants keep their system call from
/// the goal, or null.
const Point *findBarrier(const FlowGraph &Graph, ArrayRef<const Point *> Calls,
                         ArrayRef<Grant> Goal) {
  for (size_t Count = 2; Count <= Calls.size(); ++Count) {
    const Evaluation *Known = nullptr;
    Passed Constants;
    for (const Point *N : reverse(Calls.take_front(Count))) {
      const Node *Code = Graph.Clones[N->Clone].Code;
      Known = Code ? &Code->function().under(Constants) : nullptr;
      if (Known && !Known->reaches(N->Address))
        return Calls[Count - 1];
      Constants = Known ? Known->argumentsAt(N->Address) : Passed();
    }
    const Point &Site = *Calls[0];
    if (Known && none_of(Goal, [&](const Grant &G) {
          const std::vector<uint64_t> *Values = Known->constantsAt(
              Site.Address, Graph.Clones[Site.Clone]
                                .Code->function()
                                .convention()
                                .SyscallArguments[G.Argument]);
          return mayMake(Graph, Site, G.Number) &&
                 (!Values || any_of(*Values, [&](uint64_t Value) {
                   return G.When.overlaps({UINT64_MAX, Value});
                 }));
        }))
      return Calls[Count - 1];
  }
  return nullptr;
}

} // namespace

Path findPathTo(const FlowGraph &Graph, const ArgumentHints &Hints,
                ArrayRef<Grant> Goal, std::optional<uint32_t> After) {
  constexpr size_t MostBarriers = 256;
  Arguments Known(Graph, Hints);
  uint32_t Made = 0;
  auto IsGoal = [&](const Point &N) {
    return N.What == Point::Syscall && any_of(N.Choices, [&](uint32_t State) {
             return any_of(Goal, [&](const Grant &G) {
               Made = G.Number;
               if (!Graph.States[State].allows(G.Number))
                 return false;
               ArgumentRules Own = Known.rulesAt(N, State);
               return !Own.count(G.Argument) ||
                      overlaps(Own[G.Argument], G.When);
             });
           });
  };
  for (bool InHandler : {false, true}) {
    for (DenseSet<const Point *> Avoided; !InHandler || Graph.Handler;) {
      Search S(Graph, nullptr);
      S.Avoided = Avoided;
      if (InHandler)
        S.startAt(*Graph.Handler, Step::Signal);
      else if (After)
        S.startAfter(*After);
      else
        S.startAt(Graph.Start, Step::Start);
      Path Found = S.find(IsGoal);
      if (Found.empty())
        break;
      Found.front().Number = After.value_or(0);
      Found.back().Number = Made;
      const Point *Barrier = findBarrier(Graph, S.lastCalls(), Goal);
      if (!Barrier || Avoided.size() == MostBarriers)
        return Found;
      Avoided.insert(Barrier);
    }
  }

  // What is left is reached by ways that the graph does not show.
  const auto Site = find_if(Graph.Points, IsGoal);
  if (After || Site == Graph.Points.end())
    return {};
  const Node *Code = Graph.Clones[Site->Clone].Code;
  return {{Step::Syscall, Code ? nameOf(*Code) : "generated code",
           Site->Address, Made}};
}

Path findPathBetween(const FlowGraph &Graph, const Order &Sets, uint32_t First,
                     uint32_t Next) {
  Search S(Graph, &Sets);
  S.startAfter(First);
  Path Found = S.find([&](const Point &N) { return mayMake(Graph, N, Next); });
  if (!Found.empty()) {
    Found.front().Number = First;
    Found.back().Number = Next;
  }
  return Found;
}

} // namespace sysweir
