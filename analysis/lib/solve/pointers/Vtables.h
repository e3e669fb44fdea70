// SPDX-License-Identifier: MIT
//
// Which virtual calls a pointer in data may serve.

#ifndef SYSWEIR_LIB_SOLVE_POINTERS_VTABLES_H
#define SYSWEIR_LIB_SOLVE_POINTERS_VTABLES_H

#include "solve/reachability/CallGraph.h"

namespace sysweir {

/// The fields through which virtual calls get the function at \p Slot.
llvm::SmallVector<Place, 2> fieldsOfSlot(const CallGraph &Graph, Address Slot);

/// Code without facts makes a call through a pointer, which may be a virtual
/// one.
bool mayReadVtablesUnseen(const CallGraph &Graph);

} // namespace sysweir

#endif
