// SPDX-License-Identifier: MIT
//
// The graph is a grammar, with clones for nonterminals and states for
// terminals, and a policy is its relation "may come right after". So this
// computes a parser generator's FIRST and FOLLOW sets. FIRST of a point holds
// the states that may be entered first from there, and the clone's return if
// that may come before any. FOLLOW of a clone holds what may come first after
// it has returned. A call that makes no system call thus goes back to its own
// caller, and to no other.

#include "solve/order/Order.h"
#include "llvm/Support/TimeProfiler.h"

using namespace llvm;

namespace sysweir {

using Point = FlowGraph::Point;

Order::Order(const FlowGraph &Graph) : Order(Graph, {}, Graph.States.size()) {}

Order::Order(const FlowGraph &Graph, ArrayRef<Set> Marks)
    : Order(Graph, Marks, Marks.front().size()) {}

Order::Order(const FlowGraph &Graph, ArrayRef<Set> Marks, unsigned Bits)
    : Graph(Graph), Marks(Marks), ReturnBit(Bits), LongJumpBit(Bits + 1),
      First(Graph.Points.size(), Set(LongJumpBit + 1)) {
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
  if (Result.test(ReturnBit))
    Result.reset(ReturnBit) |= after(N);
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

void Order::findFollow(const BitVector *Calls) {
  Follow.assign(Graph.Clones.size(), Set(LongJumpBit + 1));
  // Whatever follows a clone also follows what it may call last.
  std::vector<SmallVector<FlowGraph::CloneId, 2>> CalledLast(Follow.size());
  for (auto [Id, N] : enumerate(Graph.Points)) {
    if (N.What != Point::Call || (Calls && !Calls->test(Id)))
      continue;
    Set Next = after(N);
    if (Next.test(ReturnBit))
      append_range(CalledLast[N.Clone], N.Choices);
    Next.reset(ReturnBit);
    for (FlowGraph::CloneId Callee : N.Choices)
      Follow[Callee] |= Next;
  }

  BitVector Stale(Follow.size(), true);
  sweep(Stale, [&](FlowGraph::CloneId Caller) {
    for (FlowGraph::CloneId Callee : CalledLast[Caller]) {
      if (Follow[Caller].test(Follow[Callee])) {
        Follow[Callee] |= Follow[Caller];
        Stale.set(Callee);
      }
    }
  });

  AfterLongJump = Set(LongJumpBit + 1);
  for (FlowGraph::CloneId Setjmp : Graph.Setjmps)
    AfterLongJump |= Follow[Setjmp];
  for (FlowGraph::PointId Id : Graph.Resumptions)
    AfterLongJump |= from(Id);
}

Order::Set Order::inContext(Set Local, FlowGraph::CloneId Clone) const {
  if (Local.test(ReturnBit))
    Local |= Follow[Clone];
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
