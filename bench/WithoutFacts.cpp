// SPDX-License-Identifier: MIT
//
// sysweir-without-facts ELF: writes the .sysflow that the program would have if
// the compiler had recorded nothing, from the linker's knowledge alone.

#include "sysweir/Analysis.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;
using namespace sysweir;

int main(int Count, char **Words) {
  if (Count != 2) {
    errs() << "usage: sysweir-without-facts ELF >SECTION\n";
    return 2;
  }
  ExitOnError Check(std::string(Words[1]) + ": ");
  std::unique_ptr<MemoryBuffer> File =
      Check(errorOrToExpected(MemoryBuffer::getFile(Words[1])));
  Image Program = Check(Image::parse(arrayRefFromStringRef(File->getBuffer())));
  Facts Known = Check(decodeFacts(Program.facts()));
  Known.Functions.clear();
  Policy Looser =
      Check(Analysis::run(arrayRefFromStringRef(File->getBuffer()), Known))
          .policy(SYSWEIR_LAYER_ORIGIN | SYSWEIR_LAYER_FLOW);
  outs() << toStringRef(Check(encodePolicy(Looser)));
}
