// SPDX-License-Identifier: MIT
//
// The two tables of functions that survive strip. LLVM's reader of .eh_frame
// would also decode and keep every unwinding instruction.

#include "Landmarks.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Support/DataExtractor.h"

using namespace llvm;
using namespace llvm::dwarf;

namespace sysweir {
namespace {

/// Past the end of the segment it reads zeros.
struct Reader {
  Reader(const ElfObject &Object, uint64_t Address)
      : Data(Object.contents(Address), /*IsLittleEndian=*/true, 8),
        Begin(Address) {}

  uint64_t address() const { return Begin + Offset; }
  uint64_t number(unsigned Size) { return Data.getUnsigned(&Offset, Size); }
  uint64_t leb128() { return Data.getULEB128(&Offset); }

  uint64_t pointer(uint8_t Encoding) {
    if (Encoding == DW_EH_PE_omit)
      return 0;
    uint64_t Base = (Encoding & 0x70) == DW_EH_PE_pcrel ? address() : 0, Value;
    unsigned Format = Encoding & 7;
    bool IsSigned = Encoding & DW_EH_PE_signed;
    unsigned Size = Format == DW_EH_PE_udata2   ? 2
                    : Format == DW_EH_PE_udata4 ? 4
                                                : 8;
    if (Format == DW_EH_PE_uleb128)
      Value = IsSigned ? Data.getSLEB128(&Offset) : leb128();
    else
      Value = IsSigned ? Data.getSigned(&Offset, Size) : number(Size);
    return Value ? Base + Value : 0;
  }

  DataExtractor Data;
  uint64_t Begin, Offset = 0;
};

/// What a CIE says of its FDEs.
struct Common {
  bool HasAugmentation = false;
  uint8_t CodeEncoding = DW_EH_PE_absptr, HandlerEncoding = DW_EH_PE_omit;
  uint64_t Personality = 0;
};

Common readCommon(Reader In) {
  Common Result;
  uint64_t Version = In.number(1);
  StringRef Augmentation = In.Data.getCStrRef(&In.Offset);
  In.leb128(); // The alignments of code and of data, and the return register.
  In.leb128();
  Version == 1 ? In.number(1) : In.leb128();
  Result.HasAugmentation = Augmentation.consume_front("z");
  In.leb128();
  for (char Letter : Result.HasAugmentation ? Augmentation : "") {
    if (Letter == 'R')
      Result.CodeEncoding = In.number(1);
    else if (Letter == 'L')
      Result.HandlerEncoding = In.number(1);
    else if (Letter == 'P')
      Result.Personality = In.pointer(In.number(1));
  }
  return Result;
}

Range findUnwindTable(const ElfObject &Object) {
  Range Table = Object.section(".eh_frame");
  if (Table.Begin || !Object.UnwindHeader)
    return Table;
  Reader Header(Object, Object.UnwindHeader);
  uint8_t Encoding = Header.number(4) >> 8;
  return {Header.pointer(Encoding), UINT64_MAX};
}

} // namespace

std::vector<UnwindEntry> readUnwindTable(const ElfObject &Object) {
  std::vector<UnwindEntry> Entries;
  std::map<uint64_t, Common> Commons;
  for (Range Rest = findUnwindTable(Object); Rest.Begin < Rest.End;) {
    Reader In(Object, Rest.Begin);
    uint64_t Length = In.number(4), Here = In.address(), Back = In.number(4);
    if (!Length || !In.Data.isValidOffset(Length))
      break;
    Rest.Begin = Here + Length;
    if (!Back) {
      Commons[Here - 4] = readCommon(In);
      continue;
    }
    auto Shared = Commons.find(Here - Back);
    if (Shared == Commons.end())
      continue;

    const Common &C = Shared->second;
    uint64_t Begin = In.pointer(C.CodeEncoding),
             Size = In.pointer(C.CodeEncoding & 0xf);
    uint64_t Handlers =
        C.HasAugmentation && In.leb128() ? In.pointer(C.HandlerEncoding) : 0;
    Entries.push_back({{Begin, Begin + Size}, C.Personality, Handlers});
  }
  return Entries;
}

std::vector<LandingPad> readLandingPads(const ElfObject &Object,
                                        const UnwindEntry &Entry) {
  std::vector<LandingPad> Pads;
  if (!Entry.Handlers)
    return Pads;
  Reader In(Object, Entry.Handlers);
  uint64_t Base = In.pointer(In.number(1));
  if (In.number(1) != DW_EH_PE_omit)
    In.leb128(); // Where the types are.
  uint8_t Encoding = In.number(1);
  uint64_t Size = In.leb128(), End = In.Offset + Size;
  // For each call: its start, its length, its pad and its action.
  for (uint64_t Before = 0;
       In.Offset < End && std::exchange(Before, In.Offset) != In.Offset;) {
    uint64_t Start = Entry.Code.Begin + In.pointer(Encoding);
    uint64_t Length = In.pointer(Encoding);
    if (uint64_t Pad = In.pointer(Encoding))
      Pads.push_back(
          {(Base ? Base : Entry.Code.Begin) + Pad, {Start, Start + Length}});
    In.leb128();
  }
  return Pads;
}

static uint64_t wordAt(const ElfObject &Object, uint64_t Address) {
  ArrayRef<Pointer> Relocated = Object.pointersIn({Address, Address + 1});
  return Relocated.empty() ? Reader(Object, Address).number(8)
                           : Relocated[0].Target;
}

static std::vector<NamedRange> readGoTable(const ElfObject &Object,
                                           uint64_t Table) {
  constexpr uint32_t Go116 = 0xfffffffa, Go118 = 0xfffffff0, Go120 = 0xfffffff1;
  Reader Header(Object, Table);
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
  Reader Index(Object, Table + Header.number(8));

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
    Reader Record(Object, Index.Begin + Index.number(Word) + Word);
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
