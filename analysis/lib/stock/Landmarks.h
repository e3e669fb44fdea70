// SPDX-License-Identifier: MIT
//
// Where a file's functions and variables lie, from whatever says so: symbols,
// a debug file, unwind tables, or Go's table of functions.

#ifndef SYSWEIR_LIB_STOCK_LANDMARKS_H
#define SYSWEIR_LIB_STOCK_LANDMARKS_H

#include "ElfObject.h"

namespace sysweir {

struct NamedRange {
  uint64_t Address, Size;
  llvm::StringRef Name;
};

struct UnwindEntry {
  Range Code;
  /// The function that the unwinder asks about it, and that one's table; else
  /// zero.
  uint64_t Personality, Handlers;
};

std::vector<UnwindEntry> readUnwindTable(const ElfObject &Object);
struct LandingPad {
  uint64_t Address;
  /// An exception from these calls leads there.
  Range Calls;
};
/// Where an exception may resume the function.
std::vector<LandingPad> readLandingPads(const ElfObject &Object,
                                        const UnwindEntry &Entry);
/// Empty for a file that Go did not link.
std::vector<NamedRange> readGoFunctions(const ElfObject &Object);

class Landmarks {
public:
  /// \p Symbols is the object's own file, or its debug file.
  Landmarks(const ElfObject &Object, const ElfFile &Symbols);

  bool hasSymbols() const { return HasSymbols; }
  /// The function that holds \p Address, and true; or else the gap between two.
  std::pair<Range, bool> extentAround(uint64_t Address) const;
  llvm::ArrayRef<Range> extents() const { return Extents; }
  const UnwindEntry *unwindEntryAt(uint64_t Entry) const;

  llvm::ArrayRef<NamedRange> namesAt(uint64_t Address) const {
    return itemsIn(Functions, {Address, Address + 1}, &NamedRange::Address);
  }
  llvm::ArrayRef<NamedRange> functions() const { return Functions; }
  llvm::ArrayRef<NamedRange> goFunctions() const { return GoFunctions; }
  bool isGo(uint64_t Entry) const {
    return !itemsIn(GoFunctions, {Entry, Entry + 1}, &NamedRange::Address)
                .empty();
  }

  /// Data that is reached only through its own address. They do not overlap.
  llvm::ArrayRef<NamedRange> variablesIn(Range Where) const;
  /// A symbol without a size says that it is where something else ends.
  bool isMarker(uint64_t Address) const {
    return llvm::binary_search(Markers, Address);
  }

private:
  void addSymbol(const ElfObject &Object, NamedRange Symbol, uint8_t Type);
  void settleVariables(const ElfObject &Object);

  bool HasSymbols = false;
  /// Each sorted by address.
  std::vector<Range> Extents;
  std::vector<UnwindEntry> Unwind;
  std::vector<NamedRange> Functions, GoFunctions, Variables;
  std::vector<uint64_t> Markers;
};

} // namespace sysweir

#endif
