// SPDX-License-Identifier: MIT
//
// What the compiler vouches for in a function.

#ifndef SYSWEIR_LIB_IR_COMPILEDCODE_H
#define SYSWEIR_LIB_IR_COMPILEDCODE_H

#include "sysweir/Facts.h"
#include "llvm/ADT/STLExtras.h"

namespace sysweir {

/// The compiler's facts about the code of one function symbol.
struct CompiledCode {
  Range Extent;
  /// Several if the linker folded identical functions.
  llvm::SmallVector<const FunctionFacts *, 1> Records;
  /// The most argument slots that one of its indirect calls sets.
  unsigned SlotsSet = 0;
  /// It uses as an address what a call with fewer leaves unset.
  unsigned SlotsNeeded = Place::IntegerSlots;

  void add(const FunctionFacts &Record);
  const FunctionFacts &facts() const { return *Records.front(); }
  /// Whether the compiler made this instruction, and so vouches for it.
  bool covers(uint64_t Address) const;
  std::optional<FunctionFacts::Assembly> assemblyAt(uint64_t Address) const;
  /// What the assembly that ends here, or that jumps here, may have written.
  uint32_t outputsBefore(uint64_t Address) const;
  bool storesInto(Place Field) const;
  const FunctionFacts::Jump *jumpAt(uint64_t Address) const;
  bool isJumpTarget(uint64_t Address) const;
  bool callReturns(uint64_t Address) const;
  std::optional<FunctionFacts::Slot> privateSlotAt(int64_t Offset) const;
};

} // namespace sysweir

#endif
