// SPDX-License-Identifier: MIT

#ifndef SYSEMBED_SYSTEMDDROPIN_H
#define SYSEMBED_SYSTEMDDROPIN_H

#include "sysweir/Powers.h"

namespace sysembed {

/// libseccomp 2.5 does not know it by name.
bool isRecent(const sysweir::Syscall &S);

/// Begins a drop-in for one unit. The words that made it follow, as JSON.
inline constexpr llvm::StringLiteral DropInMark = "# sysembed export ";

enum class DropIn : uint8_t {
  Whole,
  /// The unit's own filter says what becomes of a refused call.
  BesideFilter,
  /// For programs of which nothing is known.
  OnlyDenials,
};

/// \p Calls lacks \p Denied already, and becomes what systemd will allow.
std::string asSystemd(sysweir::AllowedCalls &Calls,
                      llvm::ArrayRef<sysweir::Grant> Denied,
                      llvm::StringRef Action, DropIn Kind);

} // namespace sysembed

#endif
