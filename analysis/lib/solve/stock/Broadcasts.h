// SPDX-License-Identifier: MIT
//
// To change the IDs of a whole process, a runtime has every thread repeat one
// call, and passes its number through memory. These are the three that do.

#ifndef SYSWEIR_LIB_SOLVE_STOCK_BROADCASTS_H
#define SYSWEIR_LIB_SOLVE_STOCK_BROADCASTS_H

#include "solve/stock/ReachingDefs.h"

namespace sysweir {

/// For a number that is unknown at \p Where: the further definitions that it
/// has, or none if it is no such repetition.
std::optional<std::vector<ReachingDef>> explainBroadcast(const CallGraph &Graph,
                                                         Location Where);

} // namespace sysweir

#endif
