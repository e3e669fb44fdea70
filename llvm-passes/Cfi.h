// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// The compiler's part of the cfi layer. docs/cfi.md describes the whole.

#ifndef SYSWEIR_PASSES_CFI_H
#define SYSWEIR_PASSES_CFI_H

#include "llvm/ADT/StringRef.h"

namespace llvm {
class MachineFunction;
class Module;
} // namespace llvm

namespace sysweir {

/// Marks a function for instrumentCfi, also when the linker compiles it.
inline constexpr llvm::StringLiteral CfiAttribute = "sysweir-cfi";
/// Every instrumented object has this section, which is empty.
inline constexpr llvm::StringLiteral CfiMarkerSection = ".sysweir.cfi";

/// An asm statement's text, as it was before prepareForCfi.
llvm::StringRef withoutCfiMacros(llvm::StringRef Assembly);
/// Runs on the optimised IR.
void prepareForCfi(llvm::Module &M);
/// Runs after block placement. Returns whether the function is marked.
bool instrumentCfi(llvm::MachineFunction &MF);

} // namespace sysweir

#endif
