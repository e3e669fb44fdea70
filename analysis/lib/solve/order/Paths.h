// SPDX-License-Identifier: MIT
//
// Witnesses: the path through the graph that put something into the policy.

#ifndef SYSWEIR_LIB_SOLVE_ORDER_PATHS_H
#define SYSWEIR_LIB_SOLVE_ORDER_PATHS_H

#include "solve/order/Order.h"
#include "sysweir/Analysis.h"

namespace sysweir {

Path findPathTo(const FlowGraph &Graph, uint32_t Number);
Path findPathBetween(const FlowGraph &Graph, const Order &Sets, uint32_t First,
                     uint32_t Next);

} // namespace sysweir

#endif
