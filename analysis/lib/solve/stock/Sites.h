// SPDX-License-Identifier: MIT
//
// The origin layer of a stock program.

#ifndef SYSWEIR_LIB_SOLVE_STOCK_SITES_H
#define SYSWEIR_LIB_SOLVE_STOCK_SITES_H

#include "solve/stock/Claims.h"
#include "solve/stock/Pruning.h"

namespace sysweir {

/// \p Result has its system calls and its gaps.
void findOrigin(const CallGraph &Graph, const Pruning &Paths,
                llvm::ArrayRef<SiteClaim> Sites, Extraction &Result);

} // namespace sysweir

#endif
