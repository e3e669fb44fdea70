// SPDX-License-Identifier: MIT

#ifndef SYSEMBED_ALTERNATIVES_H
#define SYSEMBED_ALTERNATIVES_H

#include "sysweir/Rules.h"

namespace sysembed {

enum class Alternatives : uint8_t {
  All,
  /// Those that glibc is known to have moved to. They do for a filter that
  /// stays with the root that it was made from, whose libc only gets newer.
  Successors
};

/// Adds the calls that another version of libc may make in place of these.
void addAlternatives(sysweir::AllowedCalls &Calls,
                     Alternatives Which = Alternatives::All);
/// For a filter under which a loader starts a program. It may open files for
/// writing: /dev/full for a closed stream, and its debugging output.
void addLoaderCalls(sysweir::AllowedCalls &Calls);

} // namespace sysembed

#endif
