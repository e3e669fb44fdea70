// SPDX-License-Identifier: MIT
//
// Where a file's functions and variables lie, from whatever says so: symbols,
// a debug file, unwind tables, or Go's table of functions.

#ifndef SYSWEIR_LIB_LOAD_SYMBOLMAP_H
#define SYSWEIR_LIB_LOAD_SYMBOLMAP_H

#include "load/ElfObject.h"
#include "load/UnwindTable.h"

namespace sysweir {

struct NamedRange {
  uint64_t Address, Size;
  llvm::StringRef Name;
};

/// Empty for a file that Go did not link.
std::vector<NamedRange> readGoFunctions(const ElfObject &Object);

class SymbolMap {
public:
  /// \p Symbols is the object's own file, or its debug file.
  SymbolMap(const ElfObject &Object, std::optional<ElfFile> Symbols);

  bool hasSymbols() const { return HasSymbols; }
  /// The function that holds \p Address, and true; or else the gap between two.
  std::pair<Range, bool> extentAround(uint64_t Address) const;
  llvm::ArrayRef<Range> extents() const { return Extents; }
  /// Of the code that starts in \p Where.
  llvm::ArrayRef<UnwindEntry> unwindEntriesIn(Range Where) const {
    return itemsIn(Unwind, Where, &UnwindEntry::Begin);
  }
  const UnwindEntry *unwindEntryAt(uint64_t Entry) const {
    llvm::ArrayRef<UnwindEntry> Found = unwindEntriesIn({Entry, Entry + 1});
    return Found.empty() ? nullptr : Found.data();
  }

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
