// SPDX-License-Identifier: MIT

#include "sysweir/Image.h"
#include "formats/Records.h"
#include "sysweir/Errors.h"
#include "sysweir/Facts.h"
#include "llvm/Object/ELF.h"
#include <linux/sysweir.h>

using namespace llvm;
using namespace llvm::ELF;
using object::ELF64LE;
using ElfFile = object::ELFFile<ELF64LE>;

namespace sysweir {

static Expected<ElfFile> openProgram(Bytes File) {
  StringRef Text = toStringRef(File);
  if (Text.starts_with("#!"))
    return failure("a script, not an ELF program: name its interpreter");
  if (!Text.starts_with(ElfMagic))
    return failure("not an ELF file");
  if (File.size() < sizeof(ELF64LE::Ehdr))
    return failure("truncated in its ELF header");
  if (File[EI_CLASS] != ELFCLASS64 || File[EI_DATA] != ELFDATA2LSB)
    return failure(Not64Bit);

  Expected<ElfFile> Elf = ElfFile::create(Text);
  if (!Elf)
    return Elf;
  const ELF64LE::Ehdr &Header = Elf->getHeader();
  if (Header.e_machine != EM_X86_64 && Header.e_machine != EM_AARCH64)
    return failure(NotOurMachine);
  if (Header.e_type != ET_EXEC && Header.e_type != ET_DYN)
    return failure("not a linked program: only the link makes a policy");
  return Elf;
}

static std::string findBuildId(const ElfFile &Elf, const ELF64LE::Phdr &Notes) {
  // LLVM's own check of the bounds may overflow.
  if (errorToBool(Elf.getSegmentContents(Notes).takeError()))
    return "";
  std::string Id;
  Error Damage = Error::success();
  for (const ELF64LE::Note &Note : Elf.notes(Notes, Damage))
    if (Note.getType() == NT_GNU_BUILD_ID && Note.getName() == ELF_NOTE_GNU)
      Id = toHex(Note.getDesc(std::max<size_t>(Notes.p_align, 4)),
                 /*LowerCase=*/true);
  consumeError(std::move(Damage));
  return Id;
}

bool isFilterSection(StringRef Name, uint64_t Flags, uint64_t Address,
                     Bytes Contents) {
  return Name == SYSFILTER_SECTION &&
         (!(Flags & SHF_ALLOC) || Address == SYSFILTER_ADDRESS ||
          (Contents.size() >= sizeof(uint32_t) &&
           support::endian::read32le(Contents.data()) == SYSFILTER_MAGIC));
}

/// LLVM's own function does not check where the segment ends.
static ArrayRef<ELF64LE::Dyn> dynamicEntries(const ElfFile &Elf,
                                             ELF64LE::PhdrRange Headers) {
  for (const ELF64LE::Phdr &H : Headers)
    if (H.p_type == PT_DYNAMIC)
      return arrayIn<ELF64LE::Dyn>(
          expectedToStdOptional(Elf.getSegmentContents(H)).value_or(Bytes()));
  return {};
}

/// A static PIE has no interpreter either, but says that it is a program.
static bool isSharedLibrary(const ElfFile &Elf, ELF64LE::PhdrRange Headers) {
  if (Elf.getHeader().e_type != ET_DYN ||
      any_of(Headers, [](const auto &H) { return H.p_type == PT_INTERP; }))
    return false;
  bool HasName = false;
  for (const ELF64LE::Dyn &Entry : dynamicEntries(Elf, Headers)) {
    if (Entry.d_tag == DT_FLAGS_1 && (Entry.getVal() & DF_1_PIE))
      return false;
    HasName |= Entry.d_tag == DT_SONAME;
  }
  return HasName || !Elf.getHeader().e_entry;
}

Expected<Image> Image::parse(Bytes File) {
  Expected<ElfFile> Elf = openProgram(File);
  if (!Elf)
    return Elf.takeError();
  Expected<ELF64LE::PhdrRange> Headers = Elf->program_headers();
  if (!Headers)
    return Headers.takeError();

  Image Result;
  Result.Architecture =
      Elf->getHeader().e_machine == EM_X86_64 ? Arch::X86_64 : Arch::AArch64;
  Result.Entry = Elf->getHeader().e_entry;
  Result.HasMovedHeaders = Elf->getHeader().e_phoff != sizeof(ELF64LE::Ehdr);
  Result.IsLibrary = isSharedLibrary(*Elf, *Headers);
  for (const ELF64LE::Phdr &Header : *Headers) {
    bool IsOurs =
        Header.p_type >= PT_SYSWEIR_FIRST && Header.p_type <= PT_SYSWEIR_LAST;
    Result.HasLoader |= Header.p_type == PT_INTERP;
    if (Header.p_type == PT_GNU_EH_FRAME)
      Result.Unwind.Header = Header.p_vaddr;
    if (Header.p_type == PT_NOTE && Result.BuildId.empty())
      Result.BuildId = findBuildId(*Elf, Header);
    if (Header.p_type == PT_LOAD || Header.p_type == PT_GNU_STACK)
      Result.HasWritableCode |=
          (Header.p_flags & PF_W) && (Header.p_flags & PF_X);
    if (!IsOurs && Header.p_type != PT_LOAD && Header.p_type != PT_GNU_RELRO)
      continue;

    Expected<Bytes> Contents = Elf->getSegmentContents(Header);
    if (!Contents)
      return failure("truncated: " + toString(Contents.takeError()));
    std::optional<Bytes> &Ours =
        Header.p_type == PT_SYSWEIR_CFI ? Result.CfiPolicy : Result.Policy;
    if (!IsOurs)
      Result.Segments.push_back(
          {Header.p_vaddr, *Contents, Header.p_flags, Header.p_memsz});
    else if (Header.p_type != PT_SYSWEIR_FLOW &&
             Header.p_type != PT_SYSWEIR_CFI)
      return failure("carries an unknown kind of policy: use a newer Sysweir");
    else if (Ours)
      return failure("carries more than one policy");
    else
      Ours = *Contents;
  }

  // The kernel runs a file whose section headers are nonsense.
  std::optional<ELF64LE::ShdrRange> Sections =
      expectedToStdOptional(Elf->sections());
  Result.HasDamagedSections =
      !Sections ||
      errorToBool(Elf->getSectionStringTable(*Sections).takeError());
  for (const ELF64LE::Shdr &Section : Sections.value_or(ELF64LE::ShdrRange())) {
    Bytes Contents = expectedToStdOptional(Elf->getSectionContents(Section))
                         .value_or(Bytes());
    StringRef Name =
        expectedToStdOptional(Elf->getSectionName(Section)).value_or("");
    if (Name == ".eh_frame" && (Section.sh_flags & SHF_ALLOC) &&
        isUserAddress(Section.sh_addr))
      Result.Unwind = {Result.Unwind.Header, Section.sh_addr, Section.sh_size};
    // A separate debug file keeps the header alone.
    if (Section.sh_type != SHT_NOBITS &&
        isFilterSection(Name, Section.sh_flags, Section.sh_addr, Contents))
      Result.Filters.push_back(Contents);
    if (Section.sh_type != SHT_PROGBITS || (Section.sh_flags & SHF_COMPRESSED))
      continue;
    if (Name == ProgramFactsSection)
      Result.Facts = Contents;
    else if (Name == FilterNotesSection)
      Result.FilterNotes = Contents;
    else if (Name == DroppedSection)
      Result.Dropped = Contents;
    else if (Name == InjectedSection &&
             Result.Entry == Section.sh_addr + sizeof(InjectedHeader))
      Result.Injected = Contents;
    else if ((Section.sh_flags & SHF_ALLOC) &&
             (Section.sh_flags & SHF_EXECINSTR))
      Result.Code.push_back({Section.sh_addr, Contents, PF_X});
  }

  // A strip tool may have removed the section headers.
  Bytes Before =
      Result.initial(Result.Entry - sizeof(InjectedHeader), SIZE_MAX);
  if (Result.Injected.empty() && Before.size() > sizeof(InjectedHeader) &&
      support::endian::read32le(Before.data()) == InjectedHeader::OurMagic)
    Result.Injected = Before;
  if (Result.Injected.empty())
    return Result;
  const auto *Header =
      reinterpret_cast<const InjectedHeader *>(Result.Injected.data());
  if (Result.Injected.size() < sizeof(*Header) ||
      Header->Magic != InjectedHeader::OurMagic ||
      Header->Version != InjectedHeader::OurVersion)
    return failure("its injected filter is damaged, or needs a newer Sysweir");
  Result.Entry += Header->Entry - sizeof(*Header);
  return Result;
}

Bytes Image::code(uint64_t Address) const {
  for (const Segment &S : Code.empty() ? Segments : Code)
    if ((S.Flags & PF_X) && isUserAddress(Address) &&
        Address - S.Address < S.Contents.size())
      return S.Contents.drop_front(Address - S.Address);
  return {};
}

std::vector<uint64_t> Image::codeStarts() const {
  std::vector<uint64_t> Starts;
  for (const Segment &S : Code.empty() ? Segments : Code)
    if (S.Flags & PF_X)
      Starts.push_back(S.Address);
  return Starts;
}

std::vector<DroppedLayer> Image::dropped() const {
  std::vector<DroppedLayer> Layers;
  for (StringRef Rest = toStringRef(Dropped); !Rest.empty();) {
    auto [Layer, AfterLayer] = Rest.split('\0');
    auto [Reason, AfterReason] = AfterLayer.split('\0');
    Layers.push_back({printable(Layer), printable(Reason)});
    Rest = AfterReason;
  }
  return Layers;
}

uint32_t Image::rightsAt(uint64_t Address) const {
  uint32_t Rights = 0;
  for (const Segment &S : Segments)
    if (Address - S.Address < S.Size)
      Rights |= S.Flags;
  return Rights;
}

uint64_t Image::endOfMemory(uint32_t Rights) const {
  uint64_t End = 0;
  for (const Segment &S : Segments)
    if ((S.Flags & Rights) == Rights)
      End = std::max(End, S.Address + S.Size);
  return End;
}

Bytes Image::constant(uint64_t Address, uint64_t Size) const {
  for (const Segment &S : Segments) {
    uint64_t Offset = Address - S.Address;
    if (!(S.Flags & PF_W) && Offset < S.Contents.size() &&
        Size <= S.Contents.size() - Offset)
      return S.Contents.slice(Offset, Size);
  }
  return {};
}

Bytes Image::initial(uint64_t Address, uint64_t Size) const {
  for (const Segment &S : Segments)
    if (Address - S.Address < S.Contents.size())
      return S.Contents.drop_front(Address - S.Address).take_front(Size);
  return {};
}

} // namespace sysweir
