// SPDX-License-Identifier: MIT
//
// The constant strings that a linked program gives its libc.

#ifndef SYSWEIR_LIB_SOLVE_VALUES_STRINGS_H
#define SYSWEIR_LIB_SOLVE_VALUES_STRINGS_H

#include "solve/values/Numbers.h"
#include "sysweir/Analysis.h"

namespace sysweir {

Execs findExecs(const CallGraph &Graph, Numbers &Found);
/// Of the routine that is libc's fopen.
bool opensOnlyToRead(const CallGraph &Graph, const Node &Fopen);

} // namespace sysweir

#endif
