// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SYSWEIR_PASSES_POINTERFLOWS_H
#define SYSWEIR_PASSES_POINTERFLOWS_H

#include "sysweir/Facts.h"
#include "llvm/IR/Function.h"

namespace sysweir {

/// A global's index in the function's table of symbols, if facts may name it.
using SymbolNamer =
    llvm::function_ref<std::optional<uint64_t>(const llvm::GlobalValue &)>;

/// Every way in which \p F may move an address.
std::vector<FunctionFacts::Flow> findPointerFlows(const llvm::Function &F,
                                                  SymbolNamer Name);

} // namespace sysweir

#endif
