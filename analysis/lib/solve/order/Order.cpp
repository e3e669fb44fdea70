// SPDX-License-Identifier: MIT
//
// The graph is a grammar, with clones for nonterminals and states for
// terminals, and a policy is its relation "may come right after". So this
// computes a parser generator's FIRST and FOLLOW sets. FIRST of a point holds
// the states that may be entered first from there, and the clone's return if
// that may come before any. FOLLOW of a clone holds what may come first after
// it has returned. A call that makes no system call thus goes back to its own
// caller, and to no other. A throw is a second way of returning, with a FOLLOW
// of its own.

#include "solve/order/Order.h"
#include "llvm/Support/TimeProfiler.h"

using namespace llvm;

namespace sysweir {

using Point = FlowGraph::Point;

Order::Order(const FlowGraph &Graph) : Order(Graph, {}, Graph.States.size()) {}

Order::Order(const FlowGraph &Graph, ArrayRef<Set> Marks)
    : Order(Graph, Marks, Marks.front().size()) {}

Order::Order(const FlowGraph &Graph, ArrayRef<Set> Marks, unsigned Bits)
    : Graph(Graph), Marks(Marks), ReturnBit(Bits), ThrowBit(Bits + 1),
      LongJumpBit(Bits + 2), First(Graph.Points.size(), Set(LongJumpBit + 1)) {
  TimeTraceScope Timed("Sysweir: order");
  findFirst();
  findFollow(nullptr);
}

Order::Set Order::after(const Point &N) const {
  Set Result(LongJumpBit + 1);
  for (FlowGraph::PointId Next : N.Successors)
    Result |= First[Next];
  return Result;
}

Order::Set Order::firstOf(const Point &N) const {
  if (N.What == Point::Plain)
    return after(N);

  Set Result(LongJumpBit + 1);
  if (N.What == Point::Return)
    return std::move(Result.set(ReturnBit));
  if (N.What == Point::Throw)
    return std::move(Result.set(ThrowBit));
  if (N.What == Point::LongJump)
    return std::move(Result.set(LongJumpBit));

  for (uint32_t Choice : N.Choices) {
    if (N.What == Point::Call)
      Result |= First[Graph.Clones[Choice].Entry];
    else if (Marks.empty())
      Result.set(Choice);
    else
      Result.set(ReturnBit) |= Marks[Choice];
  }
  bool Returns = Result.test(ReturnBit), Throws = Result.test(ThrowBit);
  Result.reset(ReturnBit, LongJumpBit);
  if (Returns)
    Result |= after(N);
  if (Throws && N.Unwind)
    Result |= First[N.Unwind];
  return Result;
}

/// Visits the marked items from the last to the first, until none is marked.
template <typename Fn> static void sweep(BitVector &Marked, Fn Visit) {
  while (Marked.any()) {
    for (int I = Marked.find_last(); I >= 0; I = Marked.find_prev(I)) {
      Marked.reset(I);
      Visit(I);
    }
  }
}

void Order::findFirst() {
  std::vector<SmallVector<FlowGraph::PointId, 2>> Readers(Graph.Points.size());
  for (auto [Id, N] : enumerate(Graph.Points)) {
    for (FlowGraph::PointId Next : N.Successors)
      Readers[Next].push_back(Id);
    if (N.Unwind)
      Readers[N.Unwind].push_back(Id);
    if (N.What == Point::Call)
      for (FlowGraph::CloneId Callee : N.Choices)
        Readers[Graph.Clones[Callee].Entry].push_back(Id);
  }

  BitVector Stale(Graph.Points.size(), true);
  sweep(Stale, [&](FlowGraph::PointId Id) {
    Set Now = firstOf(Graph.Points[Id]);
    if (Now == First[Id])
      return;
    First[Id] = std::move(Now);
    for (FlowGraph::PointId Reader : Readers[Id])
      Stale.set(Reader);
  });
}

static size_t slotOf(FlowGraph::CloneId Clone, bool ByThrow) {
  return 2 * size_t(Clone) + ByThrow;
}

void Order::findFollow(const BitVector *Calls) {
  Follow.assign(2 * Graph.Clones.size(), Set());
  // Whatever follows a clone also follows what it may call last.
  std::vector<SmallVector<uint32_t, 2>> CalledLast(Follow.size());
  auto Add = [&](const Point &N, bool CalleeThrows, Set Next) {
    for (bool ByThrow : {false, true})
      for (FlowGraph::CloneId Callee :
           Next.test(ReturnBit + ByThrow) ? ArrayRef(N.Choices) : std::nullopt)
        CalledLast[slotOf(N.Clone, ByThrow)].push_back(
            slotOf(Callee, CalleeThrows));
    Next.reset(ReturnBit, LongJumpBit);
    for (FlowGraph::CloneId Callee : N.Choices)
      Follow[slotOf(Callee, CalleeThrows)] |= Next;
  };
  for (auto [Id, N] : enumerate(Graph.Points)) {
    if (N.What != Point::Call || (Calls && !Calls->test(Id)))
      continue;
    Add(N, false, after(N));
    if (N.Unwind)
      Add(N, true, First[N.Unwind]);
  }

  BitVector Stale(Follow.size(), true);
  sweep(Stale, [&](uint32_t Caller) {
    for (uint32_t Callee : CalledLast[Caller]) {
      if (Follow[Caller].test(Follow[Callee])) {
        Follow[Callee] |= Follow[Caller];
        Stale.set(Callee);
      }
    }
  });

  AfterLongJump = Set(LongJumpBit + 1);
  for (FlowGraph::CloneId Setjmp : Graph.Setjmps)
    AfterLongJump |= Follow[slotOf(Setjmp, false)];
  for (FlowGraph::PointId Id : Graph.Resumptions)
    AfterLongJump |= from(Id);
}

Order::Set Order::inContext(Set Local, FlowGraph::CloneId Clone) const {
  for (bool ByThrow : {false, true})
    if (Local.test(ReturnBit + ByThrow))
      Local |= Follow[slotOf(Clone, ByThrow)];
  return Local;
}

Policy::Row Order::asRow(Set Next) const {
  if (jumps(Next))
    Next |= AfterLongJump;
  Next.resize(ReturnBit);
  return Next;
}

void Order::fillRows(Policy &P) const {
  assert(P.States.size() == Graph.States.size() &&
         "the states are the graph's");
  P.Start = asRow(from(Graph.Clones[Graph.Start].Entry));
  P.Handler = Graph.Handler ? asRow(from(Graph.Clones[*Graph.Handler].Entry))
                            : Policy::Row(Graph.States.size());
  for (const Point &N : Graph.Points)
    if (N.What == Point::Syscall)
      for (FlowGraph::StateId State : N.Choices)
        P.States[State].Next |= asRow(past(N));
  for (const auto &[Address, Points] : Graph.Landings) {
    Policy::Landing &Landing =
        P.Landings.emplace_back(Policy::Landing{Address, {}});
    for (FlowGraph::PointId Id : Points)
      Landing.Next |= asRow(from(Id));
  }
}

} // namespace sysweir
