// SPDX-License-Identifier: MIT
//
// Which system call may follow which.

#ifndef SYSWEIR_LIB_SOLVE_ORDER_ORDER_H
#define SYSWEIR_LIB_SOLVE_ORDER_ORDER_H

#include "solve/order/FlowGraph.h"

namespace sysweir {

class Order {
public:
  /// Of states. More bits follow theirs, for the ways out of a clone: a return,
  /// a throw and a longjmp.
  using Set = llvm::BitVector;
  static constexpr unsigned Exits = 3;

  explicit Order(const FlowGraph &Graph);
  /// Its sets then hold the marks of all that may come at any time, and not the
  /// states that may come first. \p Marks has some for each state.
  Order(const FlowGraph &Graph, llvm::ArrayRef<Set> Marks);

  /// From now on a clone returns only to these calls.
  void restrictTo(const llvm::BitVector &Calls) { findFollow(&Calls); }

  /// Fills the rows and the landings of \p P, whose states are the graph's.
  void fillRows(Policy &P) const;

  /// Whether control can get from the start of a point to the return of its
  /// clone: without a system call, unless it has marks.
  bool mayReturn(FlowGraph::PointId From) const {
    return First[From].test(ReturnBit);
  }
  bool mayThrow(FlowGraph::PointId From) const {
    return First[From].test(ThrowBit);
  }
  Set from(FlowGraph::PointId Id) const {
    return inContext(First[Id], Graph.Points[Id].Clone);
  }
  Set past(const FlowGraph::Point &N) const {
    return inContext(after(N), N.Clone);
  }
  bool jumps(const Set &Next) const { return Next.test(LongJumpBit); }
  /// With all that a longjmp may lead to, and without the bits of exits.
  Policy::Row asRow(Set Next) const;

private:
  Order(const FlowGraph &Graph, llvm::ArrayRef<Set> Marks, unsigned Bits);
  void findFirst();
  void findFollow(const llvm::BitVector *Calls);
  Set firstOf(const FlowGraph::Point &N) const;
  Set after(const FlowGraph::Point &N) const;
  /// Replaces the return and the throw in \p Local by what follows the clone.
  Set inContext(Set Local, FlowGraph::CloneId Clone) const;

  const FlowGraph &Graph;
  llvm::ArrayRef<Set> Marks;
  unsigned ReturnBit, ThrowBit, LongJumpBit;
  std::vector<Set> First;
  /// Two for each clone: after a return, and after a throw.
  std::vector<Set> Follow;
  Set AfterLongJump;
};

} // namespace sysweir

#endif
