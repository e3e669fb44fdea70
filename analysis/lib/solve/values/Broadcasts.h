// SPDX-License-Identifier: MIT
//
// To change the IDs of a whole process, a runtime has every thread repeat one
// call, and passes its number through memory. These are the three that do.

#ifndef SYSWEIR_LIB_SOLVE_VALUES_BROADCASTS_H
#define SYSWEIR_LIB_SOLVE_VALUES_BROADCASTS_H

#include "solve/values/ReachingDefs.h"

namespace sysweir {

/// The definitions of a site's number, also through such memory.
std::vector<ReachingDef> numbersAt(const CallGraph &Graph, Location Site);

} // namespace sysweir

#endif
