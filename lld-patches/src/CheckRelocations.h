// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef LLD_ELF_CHECKRELOCATIONS_H
#define LLD_ELF_CHECKRELOCATIONS_H

#include "lld/Common/LLVM.h"
#include "llvm/Support/Error.h"

namespace lld::elf {

// Fails if the program would crash because musl cannot relocate it.
Error checkRelocations();

} // namespace lld::elf

#endif
