// SPDX-License-Identifier: MIT

#include "sysweir/ElfWriter.h"
#include "sysweir/Errors.h"
#include "llvm/Object/ELF.h"
#include <linux/sysweir.h>

using namespace llvm;

namespace sysweir {

using namespace llvm::ELF;
using ElfFile = object::ELFFile<object::ELF64LE>;

static constexpr uint64_t Alignment = 8;
/// A PT_LOAD and a PT_SYSWEIR_FLOW.
static constexpr size_t PolicyHeaders = 2;

static Range extentOf(const ElfWriter::Section &S) {
  if (S.sh_type == SHT_NOBITS || S.sh_type == SHT_NULL)
    return {};
  return {S.sh_offset, S.sh_offset + S.sh_size};
}

static bool isLoad(const ElfWriter::Segment &S) { return S.p_type == PT_LOAD; }

void ElfWriter::readSegments(ArrayRef<Segment> All, bool IsInjected,
                             bool DropsPolicy) {
  uint64_t TableSize = All.size() * sizeof(Segment);
  const Segment *Policy = find_if(
      All, [&](const Segment &S) { return S.p_type == PT_SYSWEIR_FLOW; });
  DropsPolicy &= Policy != All.end();
  uint64_t Ours = DropsPolicy ? Policy->p_vaddr : Header.e_entry;
  bool DropsTable = false;
  for (const Segment &S : All) {
    if ((IsInjected || DropsPolicy) && isLoad(S) &&
        Ours - S.p_vaddr < S.p_filesz) {
      // This table, unless the linker left room in its own, and then our
      // sections.
      DropsTable = IsInjected || S.p_offset == Header.e_phoff;
      if (DropsTable)
        Replaced.push_back({S.p_offset, S.p_offset + TableSize});
    } else if (!DropsPolicy || &S != Policy) {
      Segments.push_back(S);
      if (S.p_type != PT_PHDR)
        KeptEnd = std::max<uint64_t>(KeptEnd, S.p_offset + S.p_filesz);
    }
  }
  if (DropsTable)
    return;
  KeptEnd = std::max(KeptEnd, Header.e_phoff + TableSize);
  HasSpare = All.size() - Segments.size() == PolicyHeaders;
  Segments.resize(All.size());
}

Error ElfWriter::readSections(Bytes File, Drop Earlier, bool IsInjected) {
  ElfFile Elf = cantFail(ElfFile::create(toStringRef(File)));
  Expected<ArrayRef<Section>> All = Elf.sections();
  if (!All)
    return All.takeError();
  Sections = All->vec();
  if (Sections.empty()) {
    Sections.emplace_back();
    return Error::success();
  }
  Replaced.push_back(
      {Header.e_shoff, Header.e_shoff + Sections.size() * sizeof(Section)});
  Expected<StringRef> Table = Elf.getSectionStringTable(*All);
  if (!Table)
    return Table.takeError();
  if (Table->empty())
    return failure("they have no names");
  Names = *Table;
  NamesIndex = Header.e_shstrndx == SHN_XINDEX ? uint32_t(Sections[0].sh_link)
                                               : Header.e_shstrndx;

  size_t Count = 1;
  for (size_t I = 1; I < Sections.size(); ++I) {
    Section &S = Sections[I];
    StringRef Name =
        expectedToStdOptional(Elf.getSectionName(S, Names)).value_or("");
    Bytes Contents =
        expectedToStdOptional(Elf.getSectionContents(S)).value_or(Bytes());
    bool IsOurs =
        Earlier != Drop::Nothing && I != NamesIndex &&
        (Name == FilterNotesSection ||
         (Earlier == Drop::FiltersAndPolicy &&
          is_contained<StringRef>(
              {PolicySection, DroppedSection, ProgramFactsSection}, Name)) ||
         (IsInjected && Name == InjectedSection) ||
         isFilterSection(Name, S.sh_flags, S.sh_addr, Contents));
    if (IsOurs || I == NamesIndex)
      Replaced.push_back(extentOf(S));
    else
      KeptEnd = std::max(KeptEnd, extentOf(S).End);
    // One in the middle stays as a blank, as symbols refer to the later ones.
    if (IsOurs)
      S = {};
    else
      Count = I + 1;
  }
  Sections.resize(Count);
  return Error::success();
}

/// Takes the replaced parts off the end, so that embedding again adds nothing.
Bytes ElfWriter::withoutReplacedTail(Bytes File) {
  sort(Replaced, [](Range A, Range B) { return A.Begin > B.Begin; });
  for (Range Part : Replaced)
    if (Part.Begin >= KeptEnd && Part.Begin <= Part.End &&
        Part.End <= File.size() && File.size() - Part.End < Alignment &&
        all_of(File.drop_front(Part.End), [](uint8_t Byte) { return !Byte; }))
      File = File.take_front(Part.Begin);
  return File;
}

Expected<ElfWriter> ElfWriter::open(Bytes File, const Image &Program,
                                    Drop Earlier) {
  ElfFile Elf = cantFail(ElfFile::create(toStringRef(File)));
  ElfWriter W;
  W.Header = Elf.getHeader();
  bool IsInjected = Earlier != Drop::Nothing && !Program.injected().empty();
  W.readSegments(cantFail(Elf.program_headers()), IsInjected,
                 Earlier == Drop::FiltersAndPolicy);
  if (Error E = W.readSections(File, Earlier, IsInjected))
    return failure("truncated, or its section headers are damaged: " +
                   toString(std::move(E)));
  uint64_t KnownEnd = W.KeptEnd;
  for (Range Part : W.Replaced)
    KnownEnd = std::max(KnownEnd, Part.End);
  W.HadTrailingData = File.size() >= KnownEnd + Alignment;
  if (!W.NamesIndex)
    W.NamesIndex = W.addSection(".shstrtab", SHT_STRTAB);
  // Always, so that the result does not depend on earlier filters.
  W.addName(FilterNotesSection);
  W.Out = W.withoutReplacedTail(File).vec();
  return W;
}

uint32_t ElfWriter::addName(StringRef Name) {
  std::string Entry = Name.str() + '\0';
  if (Names.find(Entry) == std::string::npos)
    Names += Entry;
  return Names.find(Entry);
}

size_t ElfWriter::addSection(StringRef Name, uint32_t Type) {
  Section &S = Sections.emplace_back();
  S.sh_name = addName(Name);
  S.sh_type = Type;
  S.sh_addralign = 1;
  return Sections.size() - 1;
}

uint64_t ElfWriter::endOfMemory() const {
  uint64_t End = 0;
  for (const Segment &S : make_filter_range(Segments, isLoad))
    End = std::max<uint64_t>(End, S.p_vaddr + S.p_memsz);
  return End;
}

void ElfWriter::beginSegmentInSpare(size_t Spare, uint64_t PageSize) {
  Filling = Segments.size() - Spare;
  NextSpare = Filling + 1;
  Segment &New = Segments[Filling];
  assert(New.p_type == PT_NULL && "the header is spare");
  New.p_offset = alignTo(Out.size(), Alignment);
  New.p_vaddr = alignTo(endOfMemory(), PageSize) + New.p_offset % PageSize;
  New.p_paddr = New.p_vaddr;
  New.p_type = PT_LOAD;
  New.p_flags = PF_R;
  New.p_align = PageSize;
}

/// Alignment for large pages leaves one. To the kernel it is one more entry in
/// the tree of mappings, which for a static program then outgrows its one node.
void ElfWriter::closeGap() {
  if (any_of(Segments, [](const Segment &S) { return S.p_type == PT_INTERP; }))
    return;
  uint64_t First = alignDown(uint64_t(Segments[Filling].p_vaddr), 4096);
  for (Segment &S : reverse(MutableArrayRef(Segments).take_front(Filling))) {
    if (!isLoad(S))
      continue;
    if (S.p_memsz > S.p_filesz && alignTo(S.p_vaddr + S.p_memsz, 4096) < First)
      S.p_memsz = First - S.p_vaddr;
    return;
  }
}

/// After all others in memory, and in the file. Before Linux
/// 5.18, a program found its table of segments only if it was as far from the
/// first segment in both; so the file is padded, within reason.
///
/// GNU strip moves the table down to where the segment before it ends in the
/// file. So it starts at that offset in its page, and a page stays free.
ElfWriter::Segment ElfWriter::placeSegment() const {
  constexpr uint64_t MostPadding = 16 << 20;
  uint64_t Page = Header.e_machine == EM_AARCH64 ? 65536 : 4096;
  const Segment &Last = *find_if(reverse(Segments), isLoad);
  uint64_t InPage = alignTo(Last.p_offset + Last.p_filesz, Alignment) % Page;
  const Segment &First = *find_if(Segments, isLoad);
  uint64_t Shift = First.p_vaddr - First.p_offset;

  Segment New = {};
  New.p_type = PT_LOAD;
  New.p_align = Page;
  New.p_vaddr =
      alignTo(std::max(alignTo(endOfMemory(), Page) + Page, Out.size() + Shift),
              Page, InPage);
  New.p_paddr = New.p_vaddr;
  New.p_offset = New.p_vaddr - Shift;
  if (New.p_offset - Out.size() > MostPadding || Shift % Page)
    New.p_offset = alignTo(Out.size(), Page, InPage);
  return New;
}

Error ElfWriter::beginSegment(uint32_t Rights, size_t Covers) {
  if (none_of(Segments, isLoad) || Segments.size() + 1 + Covers >= UINT16_MAX)
    return failure("has no segments, or too many");
  Segment New = placeSegment();
  New.p_flags = Rights;
  Filling = find_if(reverse(Segments), isLoad).base() - Segments.begin();
  Segments.insert(Segments.begin() + ptrdiff_t(Filling), New);
  NextSpare = Segments.size();
  Segments.resize(NextSpare + Covers);

  uint64_t TableSize = Segments.size() * sizeof(Segment);
  for (Segment &S : Segments) {
    if (S.p_type == PT_PHDR) {
      S.p_offset = New.p_offset;
      S.p_paddr = S.p_vaddr = New.p_vaddr;
      S.p_filesz = TableSize;
      S.p_memsz = TableSize;
    }
  }
  Out.resize(New.p_offset + TableSize);
  Header.e_phoff = New.p_offset;
  Header.e_phnum = Segments.size();
  return Error::success();
}

Error ElfWriter::addPolicy(Bytes Policy) {
  if (HasSpare)
    beginSegmentInSpare(PolicyHeaders,
                        Header.e_machine == EM_AARCH64 ? 65536 : 4096);
  else if (Error E = beginSegment(PF_R, /*Covers=*/1))
    return E;
  cover(addLoaded(PolicySection, Policy), PT_SYSWEIR_FLOW);
  return Error::success();
}

ElfWriter::Section ElfWriter::addLoaded(StringRef Name, Bytes Contents,
                                        uint64_t Flags) {
  assert(NextSpare && "a segment has been begun");
  Segment &In = Segments[Filling];
  Section &S = Sections[addSection(Name, SHT_PROGBITS)];
  Out.resize(alignTo(Out.size(), Alignment));
  S.sh_flags = SHF_ALLOC | Flags;
  S.sh_addr = In.p_vaddr + (Out.size() - In.p_offset);
  S.sh_offset = Out.size();
  S.sh_size = Contents.size();
  S.sh_addralign = Alignment;
  append_range(Out, Contents);
  In.p_filesz = Out.size() - In.p_offset;
  In.p_memsz = In.p_filesz;
  return S;
}

void ElfWriter::cover(const Section &Loaded, uint32_t Type) {
  assert(NextSpare < Segments.size() && "a header is spare");
  Segment &New = Segments[NextSpare++];
  New.p_type = Type;
  New.p_flags = PF_R;
  New.p_offset = Loaded.sh_offset;
  New.p_paddr = New.p_vaddr = Loaded.sh_addr;
  New.p_memsz = New.p_filesz = Loaded.sh_size;
  New.p_align = Alignment;
}

void ElfWriter::addUnloaded(StringRef Name, Bytes Contents, uint64_t Address) {
  if (Contents.empty())
    return;
  Unloaded.emplace_back(addSection(Name, SHT_PROGBITS), Contents.vec());
  Sections.back().sh_flags = Address ? uint64_t(SHF_ALLOC) : 0;
  Sections.back().sh_addr = Address;
}

uint8_t *ElfWriter::at(uint64_t Address) {
  auto In = find_if(Segments, [&](const Segment &S) {
    return isLoad(S) && Address - S.p_vaddr < S.p_filesz;
  });
  assert(In != Segments.end() && "the file holds the address");
  return &Out[Address - In->p_vaddr + In->p_offset];
}

std::vector<uint8_t> ElfWriter::finish() && {
  size_t Table = alignTo(Out.size(), Alignment),
         TableSize = Sections.size() * sizeof(Section);
  Out.resize(Table + TableSize);
  Unloaded.emplace(Unloaded.begin(), NamesIndex,
                   arrayRefFromStringRef(Names).vec());
  for (const auto &[Index, Contents] : Unloaded) {
    Sections[Index].sh_offset = Out.size();
    Sections[Index].sh_size = Contents.size();
    append_range(Out, Contents);
  }

  // Values too large for the ELF header stand in the first section's.
  bool IsLong = Sections.size() >= SHN_LORESERVE,
       IsFar = NamesIndex >= SHN_LORESERVE;
  Header.e_shoff = Table;
  Header.e_shentsize = sizeof(Section);
  Header.e_shnum = IsLong ? 0 : Sections.size();
  Header.e_shstrndx = IsFar ? uint32_t(SHN_XINDEX) : NamesIndex;
  Sections[0].sh_size = IsLong ? Sections.size() : 0;
  Sections[0].sh_link = IsFar ? NamesIndex : 0;
  std::memcpy(Out.data(), &Header, sizeof(Header));
  std::memcpy(&Out[Table], Sections.data(), TableSize);
  std::copy_n(reinterpret_cast<const uint8_t *>(Segments.data()),
              Segments.size() * sizeof(Segment), Out.data() + Header.e_phoff);
  return std::move(Out);
}

} // namespace sysweir
