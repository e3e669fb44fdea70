// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_LIB_SOLVE_ORDER_CONTEXTEDITS_H
#define SYSWEIR_LIB_SOLVE_ORDER_CONTEXTEDITS_H

#include "solve/pointers/CallTargets.h"

namespace sysweir {

/// Names a store into saved registers after which no order of system calls can
/// be derived. Empty if there is none.
std::string findContextEdit(const CallGraph &Graph, const CallTargets &Targets);

} // namespace sysweir

#endif
