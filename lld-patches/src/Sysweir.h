// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// The hooks that the patch calls.

#ifndef LLD_ELF_SYSWEIR_H
#define LLD_ELF_SYSWEIR_H

#include "lld/Common/LLVM.h"
#include <cstdint>

namespace llvm::opt {
class InputArgList;
} // namespace llvm::opt

namespace lld::elf {

struct PhdrEntry;

void readSysweirOptions(const llvm::opt::InputArgList &args);
void reserveSysweirPhdrs(SmallVector<PhdrEntry *, 0> &phdrs);

// With its policy, if one is wanted.
void writeSysweirOutput(MutableArrayRef<uint8_t> linked);

} // namespace lld::elf

#endif
