// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SYSWEIR_PASSES_RECORDFACTS_H
#define SYSWEIR_PASSES_RECORDFACTS_H

namespace llvm {
class MachineFunction;
} // namespace llvm

namespace sysweir {

/// Returns whether the function now carries facts.
bool recordFacts(llvm::MachineFunction &MF);

} // namespace sysweir

#endif
