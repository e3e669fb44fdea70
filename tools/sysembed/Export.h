// SPDX-License-Identifier: MIT
//
// What the exports of programs and of services share.

#ifndef SYSEMBED_EXPORT_H
#define SYSEMBED_EXPORT_H

#include "Policies.h"
#include "SystemdDropIn.h"

namespace sysembed {

llvm::Expected<std::vector<SetPolicy>> readOperands(Policies &Source,
                                                    const Arguments &Args);
/// In the format that \p Args name. \p Calls becomes what the result allows.
llvm::Expected<std::string> render(const SetPolicy &Set,
                                   sysweir::AllowedCalls &Calls,
                                   const Arguments &Args, DropIn Kind);
void warnOfUndenied(const sysweir::AllowedCalls &Calls,
                    llvm::ArrayRef<sysweir::Grant> Denied,
                    llvm::StringRef Format);
/// For --unit and --image.
llvm::Expected<Answer> exportService(Arguments Args);

} // namespace sysembed

#endif
