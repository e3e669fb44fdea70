// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SYSWEIR_PASSES_VIRTUALCALLS_H
#define SYSWEIR_PASSES_VIRTUALCALLS_H

#include <cstdint>
#include <optional>

namespace llvm {
class LoadInst;
} // namespace llvm

namespace sysweir {

/// A load that may take a method from a vtable.
struct SlotLoad {
  /// From where the object points. None if it is known only at run time.
  std::optional<uint64_t> Offset;
  /// Else it may as well read any other memory.
  bool IsCertain;
};

std::optional<SlotLoad> asSlotLoad(const llvm::LoadInst &Load);

} // namespace sysweir

#endif
