// SPDX-License-Identifier: MIT
//
// Splits the states of a policy by what came before them.

#ifndef SYSWEIR_LIB_SOLVE_ORDER_PHASES_H
#define SYSWEIR_LIB_SOLVE_ORDER_PHASES_H

#include "solve/order/Arguments.h"
#include "solve/order/Order.h"

namespace sysweir {

/// \p Sets has filled the rows of \p P. Past a bound it adds fewer, or none.
void addSplits(const FlowGraph &Graph, const Order &Sets,
               const ArgumentHints &Hints, Policy &P);

} // namespace sysweir

#endif
