// SPDX-License-Identifier: MIT
//
// Nothing that the program maps or reads moves: the section table, the names
// and our sections go after all else. libelf and objcopy would lay the file out
// anew, or clear the bytes between its sections.

#include "FilterSections.h"
#include "sysweir/Errors.h"
#include "llvm/Object/ELF.h"
#include <linux/sysweir.h>

using namespace llvm;
using namespace llvm::ELF;
using namespace sysweir;
using object::ELF64LE;

namespace sysembed {
namespace {

constexpr uint64_t Alignment = 8;

struct Extent {
  uint64_t Begin, End;
};

struct Layout {
  ELF64LE::Ehdr Header;
  /// Without ours.
  std::vector<ELF64LE::Shdr> Sections;
  uint32_t NamesIndex = 0;
  std::string Names = std::string(1, '\0');
  /// The end of all that stays in its place, and the parts that are rewritten.
  uint64_t KeptEnd = 0;
  std::vector<Extent> Replaced;
};

Extent extentOf(const ELF64LE::Shdr &Section) {
  if (Section.sh_type == SHT_NOBITS || Section.sh_type == SHT_NULL)
    return {};
  return {Section.sh_offset, Section.sh_offset + Section.sh_size};
}

Expected<Layout> readLayout(Bytes File) {
  auto Elf = cantFail(object::ELFFile<ELF64LE>::create(toStringRef(File)));
  Layout L{Elf.getHeader()};
  L.KeptEnd = L.Header.e_phoff + L.Header.e_phnum * sizeof(ELF64LE::Phdr);
  for (const ELF64LE::Phdr &Segment : cantFail(Elf.program_headers()))
    L.KeptEnd =
        std::max<uint64_t>(L.KeptEnd, Segment.p_offset + Segment.p_filesz);

  Expected<ELF64LE::ShdrRange> Sections = Elf.sections();
  if (!Sections)
    return Sections.takeError();
  L.Sections = Sections->vec();
  if (Sections->empty()) {
    L.Sections.emplace_back();
    return L;
  }
  L.Replaced.push_back(
      {L.Header.e_shoff,
       L.Header.e_shoff + Sections->size() * sizeof(ELF64LE::Shdr)});
  Expected<StringRef> Names = Elf.getSectionStringTable(*Sections);
  if (!Names)
    return Names.takeError();
  if (Names->empty())
    return failure("they have no names");
  L.Names = *Names;
  L.NamesIndex = L.Header.e_shstrndx == SHN_XINDEX
                     ? uint32_t(L.Sections[0].sh_link)
                     : L.Header.e_shstrndx;

  size_t Count = 1;
  for (size_t I = 1; I < L.Sections.size(); ++I) {
    ELF64LE::Shdr &Section = L.Sections[I];
    StringRef Name =
        expectedToStdOptional(Elf.getSectionName(Section, *Names)).value_or("");
    Bytes Contents = expectedToStdOptional(Elf.getSectionContents(Section))
                         .value_or(Bytes());
    bool IsOurs = I != L.NamesIndex &&
                  (Name == FilterNotesSection ||
                   isFilterSection(Name, Section.sh_flags, Contents));
    if (IsOurs || I == L.NamesIndex)
      L.Replaced.push_back(extentOf(Section));
    else
      L.KeptEnd = std::max(L.KeptEnd, extentOf(Section).End);
    // One in the middle stays as a blank, as symbols refer to the later ones.
    if (IsOurs)
      Section = {};
    else
      Count = I + 1;
  }
  L.Sections.resize(Count);
  return L;
}

/// Takes the replaced parts off the end, so that embedding again adds nothing.
Bytes withoutReplacedTail(Bytes File, Layout &L) {
  sort(L.Replaced, [](Extent A, Extent B) { return A.Begin > B.Begin; });
  for (Extent Part : L.Replaced)
    if (Part.Begin >= L.KeptEnd && Part.Begin <= Part.End &&
        Part.End <= File.size() && File.size() - Part.End < Alignment &&
        all_of(File.drop_front(Part.End), [](uint8_t Byte) { return !Byte; }))
      File = File.take_front(Part.Begin);
  return File;
}

uint32_t addName(std::string &Names, StringRef Name) {
  std::string Entry = Name.str() + '\0';
  if (Names.find(Entry) == std::string::npos)
    Names += Entry;
  return Names.find(Entry);
}

size_t addSection(Layout &L, StringRef Name, uint32_t Type) {
  ELF64LE::Shdr &Section = L.Sections.emplace_back();
  Section.sh_name = addName(L.Names, Name);
  Section.sh_type = Type;
  Section.sh_addralign = 1;
  return L.Sections.size() - 1;
}

/// Values too large for the ELF header stand in the first section's.
void describeTable(Layout &L, uint64_t Offset) {
  bool IsLong = L.Sections.size() >= SHN_LORESERVE,
       IsFar = L.NamesIndex >= SHN_LORESERVE;
  L.Header.e_shoff = Offset;
  L.Header.e_shentsize = sizeof(ELF64LE::Shdr);
  L.Header.e_shnum = IsLong ? 0 : L.Sections.size();
  L.Header.e_shstrndx = IsFar ? uint32_t(SHN_XINDEX) : L.NamesIndex;
  L.Sections[0].sh_size = IsLong ? L.Sections.size() : 0;
  L.Sections[0].sh_link = IsFar ? L.NamesIndex : 0;
}

} // namespace

Expected<RewrittenFile> withFilterSections(Bytes File, Bytes Filter,
                                           Bytes Notes) {
  Expected<Layout> L = readLayout(File);
  if (!L)
    return failure("truncated, or its section headers are damaged: " +
                   toString(L.takeError()));
  uint64_t KnownEnd = L->KeptEnd;
  for (Extent Part : L->Replaced)
    KnownEnd = std::max(KnownEnd, Part.End);
  std::vector<uint8_t> Out = withoutReplacedTail(File, *L).vec();

  if (!L->NamesIndex)
    L->NamesIndex = addSection(*L, ".shstrtab", SHT_STRTAB);
  // Always both names, so that the result does not depend on earlier filters.
  addName(L->Names, FilterNotesSection);
  size_t NotesIndex =
      Notes.empty() ? 0 : addSection(*L, FilterNotesSection, SHT_PROGBITS);
  size_t FilterIndex = addSection(*L, SYSFILTER_SECTION, SHT_PROGBITS);

  // The table comes first, so that a file with part of its filter cut off fails
  // its exec.
  size_t Table = alignTo(Out.size(), Alignment),
         TableSize = L->Sections.size() * sizeof(ELF64LE::Shdr);
  Out.resize(Table + TableSize);
  auto Place = [&](size_t Index, Bytes Contents) {
    L->Sections[Index].sh_offset = Out.size();
    L->Sections[Index].sh_size = Contents.size();
    append_range(Out, Contents);
  };
  Place(L->NamesIndex, arrayRefFromStringRef(L->Names));
  if (NotesIndex)
    Place(NotesIndex, Notes);
  Place(FilterIndex, Filter);

  describeTable(*L, Table);
  std::memcpy(Out.data(), &L->Header, sizeof(L->Header));
  std::memcpy(&Out[Table], L->Sections.data(), TableSize);
  return RewrittenFile{std::move(Out), File.size() >= KnownEnd + Alignment};
}

} // namespace sysembed
