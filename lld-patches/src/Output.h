// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef LLD_ELF_OUTPUT_H
#define LLD_ELF_OUTPUT_H

#include "lld/Common/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace lld::elf {

// Writes the output file whole, or not at all.
Error writeOutput(ArrayRef<uint8_t> contents);

} // namespace lld::elf

#endif
