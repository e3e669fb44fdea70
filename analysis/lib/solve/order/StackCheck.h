// SPDX-License-Identifier: MIT
//
// The order of system calls follows from calls returning to their callers.

#ifndef SYSWEIR_LIB_SOLVE_ORDER_STACKCHECK_H
#define SYSWEIR_LIB_SOLVE_ORDER_STACKCHECK_H

#include "solve/reachability/CallGraph.h"

namespace sysweir {

struct StackUse {
  /// Where the program breaks that rule; empty if it is not seen to.
  std::string Obstacle;
  /// The exits that may be a longjmp, and the routines that it may return from
  /// again. In stock code, an exception's way to its landing pad is one too.
  llvm::DenseSet<std::pair<NodeId, uint64_t>> LongJumps;
  llvm::DenseSet<NodeId> Setjmps;
  /// With facts, the routines that take an exception to its landing pad.
  llvm::DenseSet<NodeId> Throwers;
  /// The exits by which a loader may start the program.
  llvm::DenseSet<std::pair<NodeId, uint64_t>> Handovers;
};
StackUse checkStacks(const CallGraph &Graph);

/// By routine, the callee-saved registers that it does not save. \p Note must
/// make that known to its callers.
void findUnsavedRegisters(
    const CallGraph &Graph,
    llvm::function_ref<void(const Node &, uint64_t)> Note);

} // namespace sysweir

#endif
