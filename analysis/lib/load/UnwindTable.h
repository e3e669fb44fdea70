// SPDX-License-Identifier: MIT
//
// The exception tables: .eh_frame, and the lists of calls that it leads to.

#ifndef SYSWEIR_LIB_LOAD_UNWINDTABLE_H
#define SYSWEIR_LIB_LOAD_UNWINDTABLE_H

#include "sysweir/Facts.h"

namespace sysweir {

struct UnwindEntry {
  uint64_t Begin, End;
  /// The function that the unwinder asks about it, and that one's table; else
  /// zero.
  uint64_t Personality, Handlers;
  /// Handlers return to it. It may start a byte before its code, where an
  /// unwinder looks for a call.
  bool IsSignalFrame;
  /// It has a frame from its first instruction on, as a cold part does.
  bool StartsInFrame;
};

/// Sorted by address.
std::vector<UnwindEntry> readUnwindTable(const Image &Program);

struct LandingPad {
  uint64_t Address;
  /// An exception from these calls leads there.
  Range Calls;
};
/// Where an exception may resume the function.
std::vector<LandingPad> readLandingPads(const Image &Program,
                                        const UnwindEntry &Entry);

} // namespace sysweir

#endif
