// SPDX-License-Identifier: MIT
//
// Splits the states of a policy by what came before them.

#ifndef SYSWEIR_LIB_SOLVE_ORDER_PHASES_H
#define SYSWEIR_LIB_SOLVE_ORDER_PHASES_H

#include "solve/order/Arguments.h"
#include "solve/order/Order.h"

namespace sysweir {

/// Gives \p P the states of the graph. With the flow layer it also gets their
/// rows, and the splits and contexts that fit the kernel's memory.
void addStates(const FlowGraph &Graph, const ArgumentHints &Hints, Policy &P);

} // namespace sysweir

#endif
