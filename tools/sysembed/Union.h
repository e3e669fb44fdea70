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
/// The same, with a gap for each program that one of them execs and that is not
/// among them. An exec of no known name counts as answered by any second
/// policy.
SetPolicy uniteWithChildren(const sysweir::Root &System,
                            llvm::ArrayRef<SetPolicy> Parts);
std::string describeOpenExec(llvm::StringRef Where);
/// Unless --allow-incomplete is given, and then any argument is allowed.
llvm::Error requireComplete(SetPolicy &Set, const Arguments &Args);

} // namespace sysembed

#endif
