// SPDX-License-Identifier: MIT
//
// Several policies as one set, and whether that is fit to enforce.

#ifndef SYSEMBED_UNION_H
#define SYSEMBED_UNION_H

#include "Commands.h"
#include "PolicyFile.h"

namespace sysembed {

/// It denies what the first does.
SetPolicy unite(llvm::ArrayRef<SetPolicy> Parts);
std::string describeOpenExec(llvm::StringRef Where);
/// Unless --allow-incomplete is given, and then any argument is allowed.
llvm::Error requireComplete(SetPolicy &Set, const Arguments &Args);

} // namespace sysembed

#endif
