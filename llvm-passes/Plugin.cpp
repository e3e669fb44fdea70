// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// What clang's -fpass-plugin looks for.

#include "PipelineHook.h"
#include "sysweir/Version.h"
#include "llvm/Passes/PassPlugin.h"

extern "C" LLVM_ATTRIBUTE_VISIBILITY_DEFAULT llvm::PassPluginLibraryInfo
llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Sysweir", SYSWEIR_VERSION,
          [](llvm::PassBuilder &) { sysweir::installBackendPass(); }};
}
