// SPDX-License-Identifier: MIT
//
// A program or a library, as the dynamic loader reads it. Nothing here needs
// section headers.

#ifndef SYSWEIR_LIB_LOAD_ELFOBJECT_H
#define SYSWEIR_LIB_LOAD_ELFOBJECT_H

#include "formats/Sorted.h"
#include "llvm/ADT/CachedHashString.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/MemoryBuffer.h"
#include <bitset>
#include <map>

namespace sysweir {

using ElfFile = llvm::object::ELFFile<llvm::object::ELF64LE>;

struct DynamicSymbol {
  llvm::StringRef Name, Version;
  uint64_t Address, Size;
  /// STT_*.
  uint8_t Type;
  bool IsDefined;
  /// No other file's definition can take its place.
  bool BindsToItself;
  /// Not of the default version.
  bool IsHidden;
};

/// A word of the file that holds an address once it is loaded.
struct Pointer {
  enum Kind : uint8_t {
    Local,
    /// In a file at a fixed address, any word that looks like one.
    Guessed,
    /// To what Symbol means, plus Target.
    Symbolic,
    /// To what the function at Target chooses.
    Chosen,
    /// Not a pointer: the contents of Symbol in another file.
    Copied,
  };
  uint64_t Place, Target;
  uint32_t Symbol;
  Kind What;
  /// In the global offset table: only code reads it, and nothing changes it.
  bool IsSlot;
};

class ElfObject {
public:
  /// With \p HasFacts it reads only those symbols and pointers that a loader
  /// would.
  static llvm::Expected<std::unique_ptr<ElfObject>>
  parse(std::unique_ptr<llvm::MemoryBuffer> File, bool HasFacts);

  const Image &image() const { return Program; }
  const ElfFile &elf() const { return Elf; }
  llvm::StringRef wholeFile() const { return File->getBuffer(); }
  bool isAtFixedAddress() const {
    return Elf.getHeader().e_type == llvm::ELF::ET_EXEC;
  }
  bool isMapped(uint64_t Address) const;
  /// From \p Address to the end of its segment in the file.
  Bytes contents(uint64_t Address) const;
  /// The same, but empty where the program or the loader may write.
  Bytes readOnly(uint64_t Address) const;
  std::optional<llvm::StringRef> stringAt(uint64_t Address) const;
  /// Empty if there is none.
  Range section(llvm::StringRef Name) const;
  /// Failing that, its segment.
  Range sectionAround(uint64_t Address) const;

  llvm::ArrayRef<Pointer> pointersIn(Range Where) const {
    return itemsIn(Pointers, Where, &Pointer::Place);
  }
  const Pointer *slotAt(uint64_t Address) const;
  /// As indices of Symbols: one for each version.
  llvm::ArrayRef<uint32_t> definitions(llvm::CachedHashStringRef Name) const;
  llvm::ArrayRef<uint32_t> definitions(llvm::StringRef Name) const {
    return definitions(llvm::CachedHashStringRef(Name));
  }

  llvm::StringRef Interpreter, Soname;
  std::optional<llvm::StringRef> Rpath, Runpath;
  std::vector<llvm::StringRef> Needed;
  /// Libraries that the loader runs or binds to by rules of their own.
  std::vector<llvm::StringRef> Unusual;
  /// The loader calls these, and what these arrays point to.
  std::vector<uint64_t> Initializers;
  std::vector<Range> InitializerArrays;
  uint64_t GlobalOffsetTable = 0;
  std::vector<DynamicSymbol> Symbols;
  bool ExportsResolvers = false;
  /// Its first call through each slot may run the loader.
  bool BindsLazily = false;
  /// To load it, a loader makes code writable, or memory executable afterwards:
  /// for its relocations, for its stack, or to guard its branch targets.
  bool ChangesRightsOfCode = false;
  /// Sorted by place.
  std::vector<Pointer> Pointers;

private:
  using Tags = std::map<int64_t, uint64_t>;

  ElfObject(std::unique_ptr<llvm::MemoryBuffer> File, Image Program);
  template <typename T>
  llvm::ArrayRef<T> array(uint64_t Address, uint64_t Size = UINT64_MAX) const;
  llvm::StringRef dynamicString(uint64_t Offset) const;

  void readSections();
  llvm::Error readDynamic(const ElfFile::Elf_Phdr &Segment);
  size_t countSymbols(Tags &Dynamic) const;
  llvm::DenseMap<uint16_t, llvm::StringRef> readVersions(Tags &Dynamic) const;
  llvm::Error readRelocations(Range Table);
  void readSymbols(Tags &Dynamic);
  void guessPointers();

  std::unique_ptr<llvm::MemoryBuffer> File;
  Image Program;
  ElfFile Elf;
  std::vector<ElfFile::Elf_Phdr> Segments;
  std::vector<std::pair<llvm::StringRef, Range>> Sections;
  llvm::StringRef Strings;
  llvm::DenseMap<llvm::CachedHashStringRef, llvm::SmallVector<uint32_t, 1>>
      Definitions;
  /// By the hashes of their names. Most plug-ins define next to nothing.
  std::bitset<256> MayDefine;
};

} // namespace sysweir

#endif
