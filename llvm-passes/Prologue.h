// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SYSWEIR_PASSES_PROLOGUE_H
#define SYSWEIR_PASSES_PROLOGUE_H

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

namespace sysweir {

/// The first place in a function for something of ours. On AArch64, signing the
/// return address saves a BTI, but only if nothing comes before it.
inline llvm::MachineBasicBlock::iterator startOf(llvm::MachineFunction &MF) {
  llvm::MachineBasicBlock &Entry = MF.front();
  auto First = Entry.getFirstNonDebugInstr();
  bool Signs = First != Entry.end() &&
               MF.getSubtarget().getInstrInfo()->getName(First->getOpcode()) ==
                   "PAUTH_PROLOGUE";
  return Signs ? std::next(First) : Entry.begin();
}

} // namespace sysweir

#endif
