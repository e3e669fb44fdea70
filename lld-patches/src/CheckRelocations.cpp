// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// musl's start-up code applies relative relocations to writable memory, from
// REL, RELA and RELR tables. It passes over anything else without a word. Its
// loader adds symbols to that, but no ifunc.

#include "CheckRelocations.h"
#include "Config.h"
#include "OutputSections.h"
#include "SymbolTable.h"
#include "Symbols.h"
#include "SyntheticSections.h"
#include "Target.h"
#include "sysweir/Errors.h"

using namespace llvm;
using namespace llvm::ELF;

namespace lld::elf {

static Error checkWritable(const InputSectionBase &sec) {
  if (sec.getOutputSection()->flags & SHF_WRITE)
    return Error::success();
  return sysweir::failure(lld::toString(&sec) +
                          " needs a text relocation, which -z notext allows "
                          "and musl cannot apply: compile it as PIC" +
                          (config->shared ? "" : ", or link with -no-pie"));
}

static Error refuseIfunc(const Symbol &sym) {
  return sysweir::failure(
      lld::toString(sym) +
      " is an ifunc, which musl does not resolve: call through a pointer "
      "in place of the attribute ifunc, target_clones or target_version");
}

Error checkRelocations() {
  const Symbol *start = symtab.find("__libc_start_main");
  if (!config->shared && (!start || start->isLazy() || start->isUndefined()))
    return Error::success();
  if ((config->androidPackDynRelocs && mainPart->relaDyn->isNeeded()) ||
      (config->useAndroidRelrTags && mainPart->relrDyn))
    return sysweir::failure(
        "musl does not read what --pack-dyn-relocs=android and "
        "--use-android-relr-tags make: use -z pack-relative-relocs");

  for (const Symbol *sym : symtab.getSymbols())
    if (sym->isGnuIFunc() && sym->dynsymIndex)
      return refuseIfunc(*sym);
  for (const DynamicReloc &rel : mainPart->relaDyn->relocs) {
    if (rel.type == target->iRelativeRel)
      return refuseIfunc(*rel.sym);
    if (Error e = checkWritable(*rel.inputSec))
      return e;
  }
  if (mainPart->relrDyn)
    for (const RelativeReloc &rel : mainPart->relrDyn->relocs)
      if (Error e = checkWritable(*rel.inputSec))
        return e;
  return Error::success();
}

} // namespace lld::elf
