// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// What is particular to a dynamic program or a shared library.

#ifndef LLD_ELF_DYNAMICLINK_H
#define LLD_ELF_DYNAMICLINK_H

#include "Sysweir.h"
#include "sysweir/Extraction.h"

namespace lld::elf {

void readDynamicOptions(const llvm::opt::InputArgList &args);
bool isDynamicProgram();

// The last changes to the bytes that lld has rendered.
void finishDynamicFile(MutableArrayRef<uint8_t> linked);

// Over the program and the libraries that the link has seen.
Expected<sysweir::Extraction> analyzeWithLibraries(ArrayRef<uint8_t> linked,
                                                   StringRef facts,
                                                   uint32_t layers,
                                                   uint32_t logLayers);

} // namespace lld::elf

#endif
