// SPDX-License-Identifier: MIT
//
// The part of a flow graph that a thread can still get to.

#ifndef SYSWEIR_LIB_SOLVE_ORDER_REGION_H
#define SYSWEIR_LIB_SOLVE_ORDER_REGION_H

#include "solve/order/Order.h"

namespace sysweir {

struct Region {
  /// The points that it may yet execute.
  llvm::BitVector Runs;
  /// Those of them that are calls, and the calls that it may be inside already.
  llvm::BitVector Calls;
  /// The clones that it may be inside already.
  llvm::BitVector Entered;

  void operator|=(const Region &More) {
    Runs |= More.Runs;
    Calls |= More.Calls;
    Entered |= More.Entered;
  }
};

class Regions {
public:
  /// \p Ever has marks, so it knows which clones can return.
  Regions(const FlowGraph &Graph, const Order &Ever);

  /// From the entry of a clone that has no caller.
  Region below(FlowGraph::CloneId Root) const;
  /// For a thread that was in \p Before, and has made one of \p Syscalls. It
  /// has all that handlers can do, from wherever they interrupt it.
  Region after(const Region &Before,
               llvm::ArrayRef<FlowGraph::PointId> Syscalls) const;
  /// The calls of setjmp or sigsetjmp in a clone.
  llvm::ArrayRef<FlowGraph::PointId> setjmpsIn(FlowGraph::CloneId Clone) const {
    return Setjmps[Clone];
  }

private:
  class Walk;
  using Points = llvm::SmallVector<FlowGraph::PointId, 0>;

  const FlowGraph &Graph;
  const Order &Ever;
  /// By clone.
  std::vector<Points> Callers, Setjmps, Landings;
};

} // namespace sysweir

#endif
