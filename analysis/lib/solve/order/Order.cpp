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

Order::Order(const FlowGraph &Graph)
    : Graph(Graph), ReturnBit(Graph.States.size()), LongJumpBit(ReturnBit + 1),
      First(Graph.Points.size(), Set(LongJumpBit + 1)),
      Follow(Graph.Clones.size(), Set(LongJumpBit + 1)) {
  TimeTraceScope Timed("Sysweir: order");
  findFirst();
  findFollow();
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
    if (N.What == Point::Syscall)
      Result.set(Choice);
    else
      Result |= First[Graph.Clones[Choice].Entry];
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

void Order::findFollow() {
  // Whatever follows a clone also follows what it may call last.
  std::vector<SmallVector<FlowGraph::CloneId, 2>> CalledLast(Follow.size());
  for (const Point &N : Graph.Points) {
    if (N.What != Point::Call)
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
}

Order::Set Order::inContext(Set Local, FlowGraph::CloneId Clone) const {
  if (Local.test(ReturnBit))
    Local |= Follow[Clone];
  return Local;
}

void Order::fillRows(Policy &P) const {
  assert(P.States.size() == Graph.States.size() &&
         "the states are the graph's");
  Set AfterLongJump(LongJumpBit + 1);
  for (FlowGraph::CloneId Setjmp : Graph.Setjmps)
    AfterLongJump |= Follow[Setjmp];
  for (FlowGraph::PointId Id : Graph.Resumptions)
    AfterLongJump |= inContext(First[Id], Graph.Points[Id].Clone);

  auto Allow = [&](Policy::Row &Row, Set Next) {
    if (Next.test(LongJumpBit))
      Next |= AfterLongJump;
    Next.resize(Graph.States.size());
    Row |= Next;
  };
  auto AllowFrom = [&](Policy::Row &Row, FlowGraph::PointId Id) {
    Allow(Row, inContext(First[Id], Graph.Points[Id].Clone));
  };

  AllowFrom(P.Start, Graph.Clones[Graph.Start].Entry);
  P.Handler.resize(Graph.States.size());
  if (Graph.Handler)
    AllowFrom(P.Handler, Graph.Clones[*Graph.Handler].Entry);
  for (const Point &N : Graph.Points)
    if (N.What == Point::Syscall)
      for (FlowGraph::StateId State : N.Choices)
        Allow(P.States[State].Next, inContext(after(N), N.Clone));
  for (const auto &[Address, Points] : Graph.Landings) {
    Policy::Landing &Landing =
        P.Landings.emplace_back(Policy::Landing{Address, {}});
    for (FlowGraph::PointId Id : Points)
      AllowFrom(Landing.Next, Id);
  }
}

} // namespace sysweir
