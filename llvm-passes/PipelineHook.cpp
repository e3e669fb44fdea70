// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Gets a machine pass into an unmodified LLVM 19, which has no hook for one.
//
// The code generator makes its passes through the pass registry. We replace the
// constructor of FuncletLayout, which does nothing outside Windows. Its slot is
// after register allocation, frame layout and block placement, and before the
// outliner, branch relaxation and the targets' hardening passes. Those may add
// instructions, so the analysis trusts a label only where it finds the
// instruction that it expects.

#include "PipelineHook.h"
#include "Cfi.h"
#include "RecordFacts.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/InitializePasses.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"

using namespace llvm;

namespace {

class BackendPass final : public MachineFunctionPass {
public:
  static Pass *create() { return new BackendPass(); }

  StringRef getPassName() const override { return "Sysweir"; }
  bool runOnMachineFunction(MachineFunction &MF) override {
    bool Changed = sysweir::instrumentCfi(MF);
    return sysweir::recordFacts(MF) || Changed;
  }

private:
  static inline char ID = 0;
  BackendPass() : MachineFunctionPass(ID) {}
};

} // namespace

void sysweir::installBackendPass() {
  PassRegistry &Registry = *PassRegistry::getPassRegistry();
  initializeFuncletLayoutPass(Registry);
  const_cast<PassInfo *>(Registry.getPassInfo(&FuncletLayoutID))
      ->setNormalCtor(BackendPass::create);
}
