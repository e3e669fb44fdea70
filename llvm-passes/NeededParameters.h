// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SYSWEIR_NEEDEDPARAMETERS_H
#define SYSWEIR_NEEDEDPARAMETERS_H

#include "llvm/IR/Function.h"

namespace sysweir {

/// How many of \p Parameters, from the first, a caller must set at least.
unsigned
countNeededParameters(const llvm::Function &F,
                      llvm::ArrayRef<const llvm::Argument *> Parameters);

} // namespace sysweir

#endif
