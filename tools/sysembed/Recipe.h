// SPDX-License-Identifier: MIT
//
// sysfilter's recipes, for programs that exec one another.

#ifndef SYSEMBED_RECIPE_H
#define SYSEMBED_RECIPE_H

#include "Policies.h"

namespace sysembed {

/// The set for one program of the recipe: that of them all in union mode, and
/// that of itself and its descendants in hierarchical mode.
llvm::Expected<SetPolicy> followRecipe(Policies &Source, llvm::StringRef Path,
                                       const Input &Program);

} // namespace sysembed

#endif
