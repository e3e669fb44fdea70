// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Adds the policies and the facts to a file that lld has just rendered.

#include "AppendSections.h"
#include "sysweir/ElfWriter.h"
#include "sysweir/Errors.h"
#include <linux/sysweir.h>

using namespace llvm;

namespace lld::elf {

static Error appendCfi(sysweir::ElfWriter &file, sysweir::CfiPlan &plan) {
  Expected<std::vector<uint8_t>> encoded = sysweir::encodeCfi(plan.Policy);
  if (!encoded)
    return encoded.takeError();
  file.cover(file.addLoaded(".sfp", *encoded), PT_SYSWEIR_CFI);
  std::vector<uint8_t> zeroes(plan.Policy.tableSize());
  uint64_t table = file.addLoaded(".sfp.patches", zeroes).sh_addr;
  if (table + zeroes.size() > UINT32_MAX)
    return sysweir::failure("cfi needs the whole program to lie below 4 GiB");
  plan.placeTable(table);
  return Error::success();
}

Expected<std::vector<uint8_t>> appendSections(ArrayRef<uint8_t> linked,
                                              const sysweir::Image &image,
                                              Additions added,
                                              uint64_t pageSize) {
  Expected<sysweir::ElfWriter> file = sysweir::ElfWriter::open(
      linked, image, sysweir::ElfWriter::Drop::Nothing);
  if (!file)
    return file.takeError();
  if (!added.sysflow.empty()) {
    file->beginSegmentInSpare(sparePhdrs(added.cfi.has_value()), pageSize);
    file->closeGap();
    file->cover(file->addLoaded(sysweir::PolicySection, added.sysflow),
                PT_SYSWEIR_FLOW);
  }
  // Loaded, so that no strip tool takes it away.
  if (!added.dropped.empty())
    file->addLoaded(sysweir::DroppedSection,
                    arrayRefFromStringRef(added.dropped));
  if (added.cfi && added.cfi->Obstacle.empty())
    if (Error e = appendCfi(*file, *added.cfi))
      return std::move(e);
  if (added.cfi)
    for (auto [address, word] : added.cfi->Edits)
      support::endian::write32le(file->at(address), word);
  file->addUnloaded(sysweir::ProgramFactsSection,
                    arrayRefFromStringRef(added.facts));
  file->addUnloaded(SYSFILTER_SECTION, added.filter, SYSFILTER_ADDRESS);
  return std::move(*file).finish();
}

} // namespace lld::elf
