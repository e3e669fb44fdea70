// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Programs call functions with too few arguments, and get away with it as long
// as those are only read, saved or passed on. So a parameter is needed only if
// every path uses it as an address, before anything that may not come back.

#include "NeededParameters.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace sysweir {

static const Value *addressUsedBy(const Instruction &I) {
  const auto *Call = dyn_cast<CallBase>(&I);
  const Value *Address =
      Call ? Call->getCalledOperand() : getLoadStorePointerOperand(&I);
  return Address ? Address->stripInBoundsConstantOffsets() : nullptr;
}

unsigned countNeededParameters(const Function &F,
                               ArrayRef<const Argument *> Parameters) {
  // A block that a loop leads back to has no entry yet, and so counts as zero.
  DenseMap<const BasicBlock *, unsigned> Needed;
  for (const BasicBlock *Block : post_order(&F)) {
    unsigned Count = succ_empty(Block) ? 0 : UINT_MAX;
    for (const BasicBlock *Next : successors(Block))
      Count = std::min(Count, Needed.lookup(Next));
    for (const Instruction &I : reverse(*Block)) {
      if (!isGuaranteedToTransferExecutionToSuccessor(&I))
        Count = 0;
      if (const auto *Used = find(Parameters, addressUsedBy(I));
          Used != Parameters.end())
        Count = std::max<unsigned>(Count, Used - Parameters.begin() + 1);
    }
    Needed[Block] = Count;
  }
  return Needed.lookup(&F.getEntryBlock());
}

} // namespace sysweir
