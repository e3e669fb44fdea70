// SPDX-License-Identifier: MIT

#ifndef SYSEMBED_SYSTEMDDROPIN_H
#define SYSEMBED_SYSTEMDDROPIN_H

#include "sysweir/Powers.h"

namespace sysembed {

/// libseccomp 2.5 does not know it by name.
bool isRecent(const sysweir::Syscall &S);

/// \p Calls lacks \p Denied already, and becomes what systemd will allow.
std::string asSystemd(sysweir::AllowedCalls &Calls,
                      llvm::ArrayRef<sysweir::Grant> Denied,
                      llvm::StringRef Action);

} // namespace sysembed

#endif
