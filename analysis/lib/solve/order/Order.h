// SPDX-License-Identifier: MIT
//
// Which system call may follow which.

#ifndef SYSWEIR_LIB_SOLVE_ORDER_ORDER_H
#define SYSWEIR_LIB_SOLVE_ORDER_ORDER_H

#include "solve/order/FlowGraph.h"

namespace sysweir {

class Order {
public:
  explicit Order(const FlowGraph &Graph);

  /// Fills the rows and the landings of \p P, whose states are the graph's.
  void fillRows(Policy &P) const;

  /// Whether control can get from the start of a point to the return of its
  /// clone without a system call.
  bool mayReturnSilently(FlowGraph::PointId From) const {
    return First[From].test(ReturnBit);
  }

private:
  using Set = llvm::BitVector;

  void findFirst();
  void findFollow();
  Set firstOf(const FlowGraph::Point &N) const;
  Set after(const FlowGraph::Point &N) const;
  /// Replaces the return in \p Local by what follows the clone.
  Set inContext(Set Local, FlowGraph::CloneId Clone) const;

  const FlowGraph &Graph;
  /// Two more bits, after those of the states.
  unsigned ReturnBit, LongJumpBit;
  std::vector<Set> First;
  std::vector<Set> Follow;
};

} // namespace sysweir

#endif
