// SPDX-License-Identifier: MIT
//
// What --deny, a policy file or a program's link takes away.

#ifndef SYSEMBED_DENIAL_H
#define SYSEMBED_DENIAL_H

#include "Options.h"
#include "PolicyFile.h"

namespace sysembed {

/// Adds what --deny names and --socket-families leaves out to \p Set. If it
/// then cannot exec, it forgets its children.
llvm::Error addDenied(SetPolicy &Set, const Arguments &Args);

} // namespace sysembed

#endif
