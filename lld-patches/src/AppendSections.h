// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef LLD_ELF_APPENDSECTIONS_H
#define LLD_ELF_APPENDSECTIONS_H

#include "lld/Common/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"
#include <vector>

namespace lld::elf {

// The last program headers of the linked file, which appendSections fills: a
// PT_LOAD, without which strip would drop the policy, and the kernel's own.
constexpr unsigned sparePhdrs = 2;

Expected<std::vector<uint8_t>> appendSections(ArrayRef<uint8_t> linked,
                                              ArrayRef<uint8_t> policy,
                                              ArrayRef<uint8_t> facts,
                                              uint64_t pageSize);

} // namespace lld::elf

#endif
