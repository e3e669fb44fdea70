// SPDX-License-Identifier: MIT
//
// The simple commands of a shell script, wherever they stand.

#ifndef SYSEMBED_SHELLSCRIPT_H
#define SYSEMBED_SHELLSCRIPT_H

#include "llvm/ADT/StringRef.h"
#include <vector>

namespace sysembed {

using Words = std::vector<std::string>;

/// Stands in a word for the output of a command, or for arithmetic.
inline constexpr llvm::StringLiteral Computed = "${?}";

/// Without quotes and redirections. Keywords, assignments and variables stay.
std::vector<Words> simpleCommandsOf(llvm::StringRef Script);

} // namespace sysembed

#endif
