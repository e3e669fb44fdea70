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
};
StackUse checkStacks(const CallGraph &Graph);

/// Adds, by entry, the callee-saved registers that a routine does not save.
void findUnsavedRegisters(const CallGraph &Graph,
                          llvm::DenseMap<uint64_t, uint64_t> &Unsaved);

} // namespace sysweir

#endif
