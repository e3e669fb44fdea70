// SPDX-License-Identifier: MIT
//
// A flow graph in which each system call of each clone has a state of its own.

#ifndef SYSWEIR_LIB_SOLVE_ORDER_SKELETON_H
#define SYSWEIR_LIB_SOLVE_ORDER_SKELETON_H

#include "solve/order/Order.h"

namespace sysweir {

struct Skeleton {
  /// One of its states. Those of one of the policy's states are adjacent.
  using Position = FlowGraph::StateId;

  FlowGraph Graph;
  /// By position.
  std::vector<FlowGraph::StateId> StateOf;
  std::vector<FlowGraph::PointId> PointOf;
};

/// Leaves out all that makes no system call, and copies small clones for each
/// of their callers. None if it would be too large to split states by.
std::optional<Skeleton> makeSkeleton(const FlowGraph &Graph, const Order &Sets);

} // namespace sysweir

#endif
