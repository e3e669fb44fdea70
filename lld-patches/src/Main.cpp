// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// lld with its ELF port alone.

#include "lld/Common/Driver.h"
#include "lld/Common/ErrorHandler.h"
#include "llvm/Support/InitLLVM.h"

LLD_HAS_DRIVER(elf)

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  bool linked = lld::elf::link({argv, argv + argc}, llvm::outs(), llvm::errs(),
                               /*exitEarly=*/true, /*disableOutput=*/false);
  lld::exitLld(linked ? 0 : 1);
}
