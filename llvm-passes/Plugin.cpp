// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// What clang's -fpass-plugin looks for.

#include "Cfi.h"
#include "ContextStores.h"
#include "PipelineHook.h"
#include "PrivateFields.h"
#include "sysweir/Version.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/PassPlugin.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

static cl::opt<bool> WantsCfi("sysweir-cfi",
                              cl::desc("Instrument for Sysweir's cfi layer"));

namespace {
struct MarkFields : PassInfoMixin<MarkFields> {
  static bool isRequired() { return true; }
  static PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    bool Changed = sysweir::markContextStores(M);
    Changed |= sysweir::markPrivateFields(M);
    return Changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
};

struct PrepareForCfi : PassInfoMixin<PrepareForCfi> {
  static bool isRequired() { return true; }
  static PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    sysweir::prepareForCfi(M);
    return PreservedAnalyses::none();
  }
};
} // namespace

static void registerPasses(PassBuilder &Builder) {
  sysweir::installBackendPass();
  Builder.registerPipelineStartEPCallback(
      [](ModulePassManager &Passes, OptimizationLevel) {
        Passes.addPass(MarkFields());
      });
  if (WantsCfi)
    Builder.registerOptimizerLastEPCallback(
        [](ModulePassManager &Passes, OptimizationLevel) {
          Passes.addPass(PrepareForCfi());
        });
}

extern "C" LLVM_ATTRIBUTE_VISIBILITY_DEFAULT PassPluginLibraryInfo
llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Sysweir", SYSWEIR_VERSION, registerPasses};
}
