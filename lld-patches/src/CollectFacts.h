// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef LLD_ELF_COLLECTFACTS_H
#define LLD_ELF_COLLECTFACTS_H

#include "llvm/Support/Error.h"
#include <string>

namespace lld::elf {

// The program's encoded facts. Call it once all addresses are final.
llvm::Expected<std::string> collectFacts();

} // namespace lld::elf

#endif
