// SPDX-License-Identifier: MIT

#ifndef SYSEMBED_ALTERNATIVES_H
#define SYSEMBED_ALTERNATIVES_H

#include "sysweir/Syscalls.h"

namespace sysembed {

/// Adds the calls that another version of libc may make in place of these.
void addAlternatives(sysweir::Arch A, sysweir::SyscallSet &Syscalls);

} // namespace sysembed

#endif
