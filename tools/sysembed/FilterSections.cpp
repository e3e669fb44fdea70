// SPDX-License-Identifier: MIT
//
// Nothing that the program maps or reads moves: the section table, the names,
// our sections and a longer table of segments go after all else. libelf and
// objcopy would lay the file out anew, or clear the bytes between its sections.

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
  std::vector<ELF64LE::Phdr> Segments;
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

Expected<Layout> readLayout(const Input &File) {
  auto Elf =
      cantFail(object::ELFFile<ELF64LE>::create(toStringRef(File.contents())));
  Layout L{Elf.getHeader()};
  bool IsInjected = !File.image().injected().empty();
  if (!IsInjected)
    L.KeptEnd = L.Header.e_phoff + L.Header.e_phnum * sizeof(ELF64LE::Phdr);
  for (const ELF64LE::Phdr &Segment : cantFail(Elf.program_headers())) {
    Extent Own = {Segment.p_offset, Segment.p_offset + Segment.p_filesz};
    if (IsInjected && Segment.p_type == PT_LOAD &&
        L.Header.e_entry - Segment.p_vaddr < Segment.p_filesz) {
      // This table, and then our sections.
      L.Replaced.push_back(
          {Own.Begin, Own.Begin + L.Header.e_phnum * sizeof(Segment)});
      continue;
    }
    L.Segments.push_back(Segment);
    if (Segment.p_type != PT_PHDR)
      L.KeptEnd = std::max(L.KeptEnd, Own.End);
  }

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
    bool IsOurs =
        I != L.NamesIndex &&
        (Name == FilterNotesSection ||
         (IsInjected && Name == InjectedSection) ||
         isFilterSection(Name, Section.sh_flags, Section.sh_addr, Contents));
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

/// Reads the layout, and keeps what stays.
Expected<RewrittenFile> begin(const Input &File, Layout &L) {
  if (Error E = readLayout(File).moveInto(L))
    return failure("truncated, or its section headers are damaged: " +
                   toString(std::move(E)));
  uint64_t KnownEnd = L.KeptEnd;
  for (Extent Part : L.Replaced)
    KnownEnd = std::max(KnownEnd, Part.End);
  if (!L.NamesIndex)
    L.NamesIndex = addSection(L, ".shstrtab", SHT_STRTAB);
  // Always, so that the result does not depend on earlier filters.
  addName(L.Names, FilterNotesSection);
  return RewrittenFile{withoutReplacedTail(File.contents(), L).vec(),
                       File.contents().size() >= KnownEnd + Alignment};
}

/// Empty sections are left out.
void finish(std::vector<uint8_t> &Out, Layout &L, Bytes Notes, Bytes Filter) {
  size_t NotesIndex =
      Notes.empty() ? 0 : addSection(L, FilterNotesSection, SHT_PROGBITS);
  size_t FilterIndex =
      Filter.empty() ? 0 : addSection(L, SYSFILTER_SECTION, SHT_PROGBITS);
  // llvm-strip keeps only what is allocated. No segment loads these.
  uint64_t Address = SYSFILTER_ADDRESS;
  for (size_t Index : {FilterIndex, NotesIndex}) {
    if (!Index)
      continue;
    L.Sections[Index].sh_flags = SHF_ALLOC;
    L.Sections[Index].sh_addr = Address;
    Address += SYSFILTER_MAX_SIZE;
  }

  // The table comes first, so that a file with part of its filter cut off fails
  // its exec.
  size_t Table = alignTo(Out.size(), Alignment),
         TableSize = L.Sections.size() * sizeof(ELF64LE::Shdr);
  Out.resize(Table + TableSize);
  auto Place = [&](size_t Index, Bytes Contents) {
    if (!Index)
      return;
    L.Sections[Index].sh_offset = Out.size();
    L.Sections[Index].sh_size = Contents.size();
    append_range(Out, Contents);
  };
  Place(L.NamesIndex, arrayRefFromStringRef(L.Names));
  Place(NotesIndex, Notes);
  Place(FilterIndex, Filter);

  describeTable(L, Table);
  std::memcpy(Out.data(), &L.Header, sizeof(L.Header));
  std::memcpy(&Out[Table], L.Sections.data(), TableSize);
}

bool isLoad(const ELF64LE::Phdr &Segment) { return Segment.p_type == PT_LOAD; }

/// After all others in memory, and past \p FileSize in the file. Before Linux
/// 5.18, a program found its table of segments only if it was as far from the
/// first segment in both; so the file is padded, within reason.
///
/// GNU strip moves the table down to where the segment before it ends in the
/// file. So it starts at that offset in its page, and a page stays free.
ELF64LE::Phdr placeSegment(const Layout &L, uint64_t FileSize) {
  constexpr uint64_t MostPadding = 16 << 20;
  uint64_t Page = L.Header.e_machine == EM_AARCH64 ? 65536 : 4096, End = 0;
  for (const ELF64LE::Phdr &Segment : make_filter_range(L.Segments, isLoad))
    End = std::max<uint64_t>(End, Segment.p_vaddr + Segment.p_memsz);
  const ELF64LE::Phdr &Last = *find_if(reverse(L.Segments), isLoad);
  uint64_t InPage = alignTo(Last.p_offset + Last.p_filesz, Alignment) % Page;
  const ELF64LE::Phdr &First = *find_if(L.Segments, isLoad);
  uint64_t Shift = First.p_vaddr - First.p_offset;

  ELF64LE::Phdr New = {};
  New.p_type = PT_LOAD;
  New.p_flags = PF_R | PF_X;
  New.p_align = Page;
  New.p_vaddr = alignTo(std::max(alignTo(End, Page) + Page, FileSize + Shift),
                        Page, InPage);
  New.p_paddr = New.p_vaddr;
  New.p_offset = New.p_vaddr - Shift;
  if (New.p_offset - FileSize > MostPadding || Shift % Page)
    New.p_offset = alignTo(FileSize, Page, InPage);
  return New;
}

} // namespace

Expected<RewrittenFile> withFilterSections(const Input &File, Bytes Filter,
                                           Bytes Notes) {
  Layout L;
  Expected<RewrittenFile> Result = begin(File, L);
  if (Result)
    finish(Result->Contents, L, Notes, Filter);
  return Result;
}

Expected<RewrittenFile> withInjectedSection(const Input &File, Bytes Section,
                                            Bytes Notes) {
  Layout L;
  Expected<RewrittenFile> Result = begin(File, L);
  if (!Result)
    return Result;
  if (none_of(L.Segments, isLoad) || L.Segments.size() + 1 >= UINT16_MAX)
    return failure("has no segments, or too many");
  std::vector<uint8_t> &Out = Result->Contents;
  ELF64LE::Phdr New = placeSegment(L, Out.size());
  uint64_t TableSize = (L.Segments.size() + 1) * sizeof(ELF64LE::Phdr);
  uint64_t NotesSize = alignTo(Notes.size(), Alignment);
  New.p_filesz = TableSize + NotesSize + Section.size();
  New.p_memsz = New.p_filesz;
  L.Segments.insert(find_if(reverse(L.Segments), isLoad).base(), New);
  for (ELF64LE::Phdr &Own : L.Segments) {
    if (Own.p_type == PT_PHDR) {
      Own.p_offset = New.p_offset;
      Own.p_paddr = Own.p_vaddr = New.p_vaddr;
      Own.p_filesz = TableSize;
      Own.p_memsz = TableSize;
    }
  }

  Out.resize(New.p_offset + TableSize);
  std::memcpy(&Out[New.p_offset], L.Segments.data(), TableSize);
  auto AddLoaded = [&](StringRef Name, uint64_t Flags, Bytes Contents) {
    ELF64LE::Shdr &Added = L.Sections[addSection(L, Name, SHT_PROGBITS)];
    Out.resize(alignTo(Out.size(), Alignment));
    Added.sh_flags = SHF_ALLOC | Flags;
    Added.sh_addr = New.p_vaddr + (Out.size() - New.p_offset);
    Added.sh_offset = Out.size();
    Added.sh_size = Contents.size();
    Added.sh_addralign = Alignment;
    append_range(Out, Contents);
    return Added;
  };
  // In the segment, where every strip tool leaves them.
  if (!Notes.empty())
    AddLoaded(FilterNotesSection, 0, Notes);
  ELF64LE::Shdr Ours = AddLoaded(InjectedSection, SHF_EXECINSTR, Section);
  reinterpret_cast<InjectedHeader *>(&Out[Ours.sh_offset])->Entry =
      File.image().entry() - Ours.sh_addr;

  L.Header.e_entry = Ours.sh_addr + sizeof(InjectedHeader);
  L.Header.e_phoff = New.p_offset;
  L.Header.e_phnum = L.Segments.size();
  finish(Out, L, {}, {});
  return Result;
}

} // namespace sysembed
