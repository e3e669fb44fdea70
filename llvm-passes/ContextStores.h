// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SYSWEIR_PASSES_CONTEXTSTORES_H
#define SYSWEIR_PASSES_CONTEXTSTORES_H

#include "llvm/IR/Module.h"

namespace sysweir {

/// Before any optimisation. Returns whether there was anything to mark.
bool markContextStores(llvm::Module &M);

} // namespace sysweir

#endif
