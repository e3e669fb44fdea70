// SPDX-License-Identifier: MIT
//
// Adds sections to a linked program. Nothing that it maps or reads moves: they
// go after all else, with the section table and its names. libelf and objcopy
// would lay the file out anew, or clear the bytes between its sections.

#ifndef SYSWEIR_ELFWRITER_H
#define SYSWEIR_ELFWRITER_H

#include "sysweir/Facts.h"
#include "llvm/Object/ELFTypes.h"

namespace sysweir {

class ElfWriter {
public:
  using Section = llvm::object::ELF64LE::Shdr;
  using Segment = llvm::object::ELF64LE::Phdr;

  /// Of what Sysweir has added before. Filters are embedded or injected. With
  /// the policy go the facts and the list of dropped layers, which follow it.
  enum class Drop : uint8_t { Nothing, Filters, FiltersAndPolicy };
  /// \p Program has been parsed from \p File.
  static llvm::Expected<ElfWriter> open(Bytes File, const Image &Program,
                                        Drop Earlier);
  /// The file ended in bytes that no header accounts for.
  bool hadTrailingData() const { return HadTrailingData; }

  /// Begins the segment that addLoaded() fills, in the first of the \p Spare
  /// program headers that the linker has left empty.
  void beginSegmentInSpare(size_t Spare, uint64_t PageSize);
  /// The same where none is spare: the segment starts with a longer table, with
  /// room for \p Covers calls of cover().
  llvm::Error beginSegment(uint32_t Rights, size_t Covers);
  /// Lengthens the zeroed data before the new segment, up to its first page.
  void closeGap();
  /// In a segment of its own, for which the earlier one may have left room.
  llvm::Error addPolicy(Bytes Policy);
  Section addLoaded(llvm::StringRef Name, Bytes Contents, uint64_t Flags = 0);
  /// Gives a loaded section a program header of its own.
  void cover(const Section &Loaded, uint32_t Type);

  /// After the section table, so that a file with part of its filter cut off
  /// fails its exec. An \p Address is only for llvm-strip, which keeps nothing
  /// that is not allocated: no segment loads it. Empty contents are left out.
  void addUnloaded(llvm::StringRef Name, Bytes Contents, uint64_t Address = 0);

  /// Where the file holds that address. It must hold it.
  uint8_t *at(uint64_t Address);
  void setEntry(uint64_t Address) { Header.e_entry = Address; }
  std::vector<uint8_t> finish() &&;

private:
  void readSegments(llvm::ArrayRef<Segment> All, bool IsInjected,
                    bool DropsPolicy);
  llvm::Error readSections(Bytes File, Drop Earlier, bool IsInjected);
  Bytes withoutReplacedTail(Bytes File);
  uint32_t addName(llvm::StringRef Name);
  size_t addSection(llvm::StringRef Name, uint32_t Type);
  uint64_t endOfMemory() const;
  Segment placeSegment() const;

  std::vector<uint8_t> Out;
  llvm::object::ELF64LE::Ehdr Header;
  std::vector<Section> Sections;
  std::vector<Segment> Segments;
  /// Indices of the segment being filled, and of the next header for cover().
  size_t Filling = 0, NextSpare = 0;
  uint32_t NamesIndex = 0;
  std::string Names = std::string(1, '\0');
  /// The end of all that stays in its place, and the parts that are rewritten.
  uint64_t KeptEnd = 0;
  std::vector<Range> Replaced;
  std::vector<std::pair<size_t, std::vector<uint8_t>>> Unloaded;
  bool HadTrailingData = false, HasSpare = false;
};

} // namespace sysweir

#endif
