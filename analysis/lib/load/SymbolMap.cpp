// SPDX-License-Identifier: MIT

#include "load/SymbolMap.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace llvm::ELF;
using object::ELF64LE;

namespace sysweir {

static void sortByAddress(std::vector<NamedRange> &Items) {
  sort(Items, [](const NamedRange &A, const NamedRange &B) {
    return std::tie(A.Address, A.Name) < std::tie(B.Address, B.Name);
  });
}

void SymbolMap::addSymbol(const ElfObject &Object, NamedRange Symbol,
                          uint8_t Type) {
  Symbol.Name = Symbol.Name.split('@').first;
  if (Type == STT_FUNC || Type == STT_GNU_IFUNC) {
    if (!Object.image().code(Symbol.Address).empty())
      Functions.push_back(Symbol);
  } else if (Type == STT_OBJECT && Symbol.Size) {
    // Only unwind tables refer to these, and without relocations.
    if (!Symbol.Name.starts_with("DW.ref."))
      Variables.push_back(Symbol);
  } else if ((Type == STT_OBJECT || Type == STT_NOTYPE) &&
             !Symbol.Name.starts_with("$")) {
    Markers.push_back(Symbol.Address);
  }
}

/// The linker gathers a section of any other name for code that walks all of
/// it. glibc's tables of stream methods have one only to check a pointer by.
static bool holdsSeparateVariables(const ElfObject &Object, Range Section) {
  for (StringRef Name :
       {".data", ".data.rel.ro", ".data.rel.ro.local", "__libc_IO_vtables"})
    if (Object.section(Name) == Section)
      return true;
  return false;
}

void SymbolMap::settleVariables(const ElfObject &Object) {
  // A fixed address can be folded into any other number, and Go refers to its
  // types by offset.
  if (!HasSymbols || Object.isAtFixedAddress() || !GoFunctions.empty())
    Variables.clear();
  erase_if(Variables, [&](const NamedRange &V) {
    return Object.pointersIn({V.Address, V.Address + V.Size}).empty();
  });
  for (NamedRange &V : Variables)
    if (Range Section = Object.sectionAround(V.Address);
        !holdsSeparateVariables(Object, Section))
      V = {Section.Begin, Section.End - Section.Begin, V.Name};
  sortByAddress(Variables);

  std::vector<NamedRange> Apart;
  for (const NamedRange &V : Variables) {
    if (Apart.empty() || V.Address - Apart.back().Address >= Apart.back().Size)
      Apart.push_back(V);
    else
      Apart.back().Size = std::max(Apart.back().Size,
                                   V.Address + V.Size - Apart.back().Address);
  }
  Variables = std::move(Apart);
}

SymbolMap::SymbolMap(const ElfObject &Object, std::optional<ElfFile> Symbols)
    : Unwind(readUnwindTable(Object.image())),
      GoFunctions(readGoFunctions(Object)) {
  for (const DynamicSymbol &S : Object.Symbols) {
    if (S.IsDefined)
      addSymbol(Object, {S.Address, S.Size, S.Name}, S.Type);
    // Assembly may export a function without saying that it is one.
    if (S.IsDefined && S.Type == STT_NOTYPE)
      addSymbol(Object, {S.Address, S.Size, S.Name}, STT_FUNC);
  }
  auto Sections =
      Symbols ? expectedToStdOptional(Symbols->sections()) : std::nullopt;
  for (const ELF64LE::Shdr &Table : Sections.value_or(ELF64LE::ShdrRange())) {
    if (Table.sh_type != SHT_SYMTAB)
      continue;
    HasSymbols = true;
    StringRef Names =
        expectedToStdOptional(Symbols->getStringTableForSymtab(Table))
            .value_or("");
    for (const ELF64LE::Sym &S : expectedToStdOptional(Symbols->symbols(&Table))
                                     .value_or(ELF64LE::SymRange()))
      if (S.isDefined())
        addSymbol(
            Object,
            {S.st_value, S.st_size, Names.substr(S.st_name).split('\0').first},
            S.getType());
  }
  append_range(Functions, GoFunctions);
  sortByAddress(Functions);
  sortByAddress(GoFunctions);
  sort(Markers);
  settleVariables(Object);

  std::vector<Range> All;
  All.reserve(Unwind.size() + Functions.size());
  for (const UnwindEntry &Entry : Unwind)
    All.push_back({Entry.Begin, Entry.End});
  for (const NamedRange &F : Functions)
    All.push_back({F.Address, F.Address + F.Size});
  // Of two with one start the longer counts, and a later start cuts it short.
  sort(All, [](Range A, Range B) {
    return std::tie(A.Begin, B.End) < std::tie(B.Begin, A.End);
  });
  for (Range R : All) {
    uint64_t Room = Object.image().code(R.Begin).size();
    R.End = R.Begin + std::min(R.End - R.Begin, Room);
    if (R.Begin == R.End ||
        (!Extents.empty() && Extents.back().Begin == R.Begin))
      continue;
    if (!Extents.empty() && R.Begin < Extents.back().End) {
      if (R.End < Extents.back().End)
        continue;
      Extents.back().End = R.Begin;
    }
    Extents.push_back(R);
  }
}

std::pair<Range, bool> SymbolMap::extentAround(uint64_t Address) const {
  auto After =
      partition_point(Extents, [&](Range R) { return R.Begin <= Address; });
  if (After != Extents.begin() && After[-1].contains(Address))
    return {After[-1], true};
  return {{After == Extents.begin() ? 0 : After[-1].End,
           After == Extents.end() ? UINT64_MAX : After->Begin},
          false};
}

ArrayRef<NamedRange> SymbolMap::variablesIn(Range Where) const {
  return ArrayRef(Variables)
      .drop_front(partition_point(Variables,
                                  [&](const NamedRange &V) {
                                    return V.Address + V.Size <= Where.Begin;
                                  }) -
                  Variables.begin())
      .take_while([&](const NamedRange &V) { return V.Address < Where.End; });
}

} // namespace sysweir
