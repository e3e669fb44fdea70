// SPDX-License-Identifier: MIT
//
// The contents of a .sfp section. <linux/sysweir.h> defines the encoding, and
// docs/cfi.md the scheme.

#ifndef SYSWEIR_CFI_H
#define SYSWEIR_CFI_H

#include "sysweir/Image.h"
#include <linux/sysweir.h>
#include <map>

namespace sysweir {

struct CfiPolicy {
  bool OnlyLogs = false;
  uint32_t HandlerState = 0;
  std::vector<sfp_state> States;
  std::vector<sfp_range> Ranges;
  std::vector<sfp_site> Sites;
  std::vector<sfp_link> Links;
  std::vector<sfp_patch> Patches;
  std::vector<sfp_class> Classes;

  /// Where a slot is in the patch table, which follows the section.
  static uint64_t offsetOfLink(size_t Index) { return 8 * Index; }
  uint64_t offsetOfPatch(size_t Index) const {
    return offsetOfLink(Links.size()) + 4 * Index;
  }
  uint64_t tableSize() const { return offsetOfPatch(Patches.size()); }
};

/// Fails if the policy is past one of the kernel's limits.
llvm::Expected<std::vector<uint8_t>> encodeCfi(const CfiPolicy &P);
llvm::Expected<CfiPolicy> decodeCfi(Bytes Section);

/// What the linker is to make of instrumented code.
struct CfiPlan {
  /// Why the layer cannot be enforced. If there is a reason, there is no
  /// policy, and the edits take the instrumentation out.
  std::string Obstacle;
  CfiPolicy Policy;
  /// New instructions, by address.
  std::map<uint64_t, uint32_t> Edits;

  struct Slot {
    /// Of the first instruction that loads it.
    uint64_t Address;
    uint64_t Offset;
    bool IsLink;
  };
  std::vector<Slot> Slots;

  /// Adds the edits that point each patch at its slot.
  void placeTable(uint64_t Address);
};

} // namespace sysweir

#endif
