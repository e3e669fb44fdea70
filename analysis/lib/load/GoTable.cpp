// SPDX-License-Identifier: MIT
//
// Go's table of functions, which survives strip.

#include "load/Reader.h"
#include "load/SymbolMap.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace sysweir {

static uint64_t wordAt(const ElfObject &Object, uint64_t Address) {
  ArrayRef<Pointer> Relocated = Object.pointersIn({Address, Address + 1});
  return Relocated.empty() ? Reader(Object.image(), Address).number(8)
                           : Relocated[0].Target;
}

static std::vector<NamedRange> readGoTable(const ElfObject &Object,
                                           uint64_t Table) {
  constexpr uint32_t Go116 = 0xfffffffa, Go118 = 0xfffffff0, Go120 = 0xfffffff1;
  Reader Header(Object.image(), Table);
  uint64_t Magic = Header.number(4), Sizes = Header.number(4);
  if (!is_contained({Go116, Go118, Go120}, Magic) ||
      (Sizes != 0x08010000 && Sizes != 0x08040000))
    return {};
  bool HasOffsets = Magic != Go116;
  uint64_t Count = Header.number(8), Text = 0;
  Header.number(8);
  if (HasOffsets) {
    Text = wordAt(Object, Header.address());
    Header.number(8);
  }
  uint64_t Names = Table + Header.number(8);
  Header.Offset += 3 * 8;
  Reader Index(Object.image(), Table + Header.number(8));

  std::vector<NamedRange> Functions;
  unsigned Word = HasOffsets ? 4 : 8;
  uint64_t Entry = Index.number(Word);
  // Newer versions say only in the module's record where the first function is.
  constexpr uint64_t FirstFunctionField = 160;
  for (const Pointer &P : Object.Pointers)
    if (HasOffsets && !Text && P.Target == Table &&
        wordAt(Object, P.Place + 8) == Names)
      Text = wordAt(Object, P.Place + FirstFunctionField) - Entry;
  Entry += Text;
  while (Functions.size() < Count && !Object.image().code(Entry).empty()) {
    Reader Record(Object.image(), Index.Begin + Index.number(Word) + Word);
    uint64_t Next = Text + Index.number(Word);
    if (Next <= Entry)
      return {};
    StringRef Name = toStringRef(Object.contents(Names + Record.number(4)));
    Functions.push_back({Entry, Next - Entry, Name.split('\0').first});
    Entry = Next;
  }
  if (Functions.size() != Count)
    Functions.clear();
  return Functions;
}

std::vector<NamedRange> readGoFunctions(const ElfObject &Object) {
  for (StringRef Name : {".gopclntab", ".data.rel.ro.gopclntab"})
    if (uint64_t Table = Object.section(Name).Begin)
      return readGoTable(Object, Table);
  // An external linker merges the table into other data.
  if (Object.section(".go.buildinfo").Begin)
    for (Range Data = Object.section(".data.rel.ro");
         Data.Begin < Data.End && !Object.contents(Data.Begin).empty();
         Data.Begin += 8)
      if (auto Functions = readGoTable(Object, Data.Begin); !Functions.empty())
        return Functions;
  return {};
}

} // namespace sysweir
