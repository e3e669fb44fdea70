// SPDX-License-Identifier: MIT
//
// Witnesses: the path through the graph that put something into the policy.

#ifndef SYSWEIR_LIB_SOLVE_ORDER_PATHS_H
#define SYSWEIR_LIB_SOLVE_ORDER_PATHS_H

#include "solve/order/Arguments.h"
#include "solve/order/Order.h"
#include "sysweir/Analysis.h"

namespace sysweir {

/// To any call of \p Goal: from the start, or by any way from the call \p
/// After.
Path findPathTo(const FlowGraph &Graph, const ArgumentHints &Hints,
                llvm::ArrayRef<Grant> Goal, std::optional<uint32_t> After);
Path findPathBetween(const FlowGraph &Graph, const Order &Sets, uint32_t First,
                     uint32_t Next);

} // namespace sysweir

#endif
