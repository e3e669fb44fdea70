// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef LLD_ELF_APPENDSECTIONS_H
#define LLD_ELF_APPENDSECTIONS_H

#include "lld/Common/LLVM.h"
#include "sysweir/Cfi.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"
#include <vector>

namespace lld::elf {

// The last program headers of the linked file, which appendSections fills: a
// PT_LOAD, without which strip would drop the policies, and one for each.
constexpr unsigned sparePhdrs(bool withCfi) { return 2 + withCfi; }

struct Additions {
  // Either may be empty.
  std::vector<uint8_t> sysflow, filter;
  // If cfi was asked for, even if it cannot be had.
  std::optional<sysweir::CfiPlan> cfi;
  std::string dropped;
  std::string facts;
};

Expected<std::vector<uint8_t>> appendSections(ArrayRef<uint8_t> linked,
                                              const sysweir::Image &image,
                                              Additions added,
                                              uint64_t pageSize);

} // namespace lld::elf

#endif
