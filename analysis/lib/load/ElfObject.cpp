// SPDX-License-Identifier: MIT

#include "load/ElfObject.h"
#include "formats/Records.h"
#include "sysweir/Errors.h"
#include "llvm/ADT/DenseSet.h"

using namespace llvm;
using namespace llvm::ELF;
using object::ELF64LE;

namespace sysweir {

/// Solaris's, which glibc honours and LLVM does not name.
enum : int64_t { DT_DEPAUDIT = 0x6ffffefb, DT_AUDIT = 0x6ffffefc };

ElfObject::ElfObject(std::unique_ptr<MemoryBuffer> File, Image Program)
    : File(std::move(File)), Program(std::move(Program)),
      Elf(cantFail(ElfFile::create(this->File->getBuffer()))) {}

bool ElfObject::isMapped(uint64_t Address) const {
  return isUserAddress(Address) &&
         any_of(Segments, [&](const ELF64LE::Phdr &S) {
           return Address - S.p_vaddr <= S.p_memsz;
         });
}

Bytes ElfObject::contents(uint64_t Address) const {
  for (const ELF64LE::Phdr &S : Segments)
    if (uint64_t Offset = Address - S.p_vaddr; Offset < S.p_filesz)
      return {Elf.base() + S.p_offset + Offset, S.p_filesz - Offset};
  return {};
}

Bytes ElfObject::readOnly(uint64_t Address) const {
  bool IsWritable = any_of(Segments, [&](const ELF64LE::Phdr &S) {
    return (S.p_flags & PF_W) && Address - S.p_vaddr < S.p_memsz;
  });
  return IsWritable ? Bytes() : contents(Address);
}

std::optional<StringRef> ElfObject::stringAt(uint64_t Address) const {
  constexpr size_t Longest = 4096;
  StringRef Text = toStringRef(readOnly(Address)).take_front(Longest);
  if (size_t End = Text.find('\0'); End != StringRef::npos)
    return Text.take_front(End);
  return std::nullopt;
}

Range ElfObject::section(StringRef Name) const {
  for (const auto &[Own, Extent] : Sections)
    if (Own == Name)
      return Extent;
  return {};
}

Range ElfObject::sectionAround(uint64_t Address) const {
  for (const auto &[Name, Extent] : Sections)
    if (Extent.contains(Address))
      return Extent;
  for (const ELF64LE::Phdr &S : Segments)
    if (Address - S.p_vaddr < S.p_memsz)
      return {S.p_vaddr, S.p_vaddr + S.p_memsz};
  return {};
}

const Pointer *ElfObject::slotAt(uint64_t Address) const {
  ArrayRef<Pointer> Found = pointersIn({Address, Address + 1});
  return !Found.empty() && Found[0].IsSlot ? Found.data() : nullptr;
}

ArrayRef<uint32_t> ElfObject::definitions(CachedHashStringRef Name) const {
  if (!MayDefine[Name.hash() % MayDefine.size()])
    return {};
  auto Found = Definitions.find(Name);
  return Found == Definitions.end() ? ArrayRef<uint32_t>() : Found->second;
}

template <typename T>
ArrayRef<T> ElfObject::array(uint64_t Address, uint64_t Size) const {
  return arrayIn<T>(Address ? contents(Address).take_front(Size) : Bytes());
}

StringRef ElfObject::dynamicString(uint64_t Offset) const {
  return Strings.substr(Offset).split('\0').first;
}

void ElfObject::readSections() {
  for (const ELF64LE::Shdr &S :
       expectedToStdOptional(Elf.sections()).value_or(ELF64LE::ShdrRange()))
    if ((S.sh_flags & SHF_ALLOC) && isUserAddress(S.sh_addr) &&
        !((S.sh_flags & SHF_TLS) && S.sh_type == SHT_NOBITS))
      Sections.emplace_back(
          expectedToStdOptional(Elf.getSectionName(S)).value_or(""),
          Range{S.sh_addr, S.sh_addr + S.sh_size});
}

/// Only a hash table says how many there are.
size_t ElfObject::countSymbols(Tags &Dynamic) const {
  if (auto Hash = array<ELF64LE::Word>(Dynamic[DT_HASH]); Hash.size() > 1)
    return Hash[1];
  auto Words = array<ELF64LE::Word>(Dynamic[DT_GNU_HASH]);
  if (Words.size() < 4)
    return 0;
  uint64_t First = Words[1], Buckets = 4 + 2 * uint64_t(Words[2]),
           Chains = Buckets + Words[0], Last = 0;
  for (uint64_t I = Buckets; I < std::min(Chains, Words.size()); ++I)
    Last = std::max<uint64_t>(Last, Words[I]);
  if (Last < First)
    return First;
  while (Chains + Last - First < Words.size() &&
         !(Words[Chains + Last - First] & 1))
    ++Last;
  return Last + 1;
}

DenseMap<uint16_t, StringRef> ElfObject::readVersions(Tags &Dynamic) const {
  DenseMap<uint16_t, StringRef> Names;
  // The lists only lead forward, so they end with the segment at the latest.
  auto Advance = [](uint64_t At, uint32_t By) { return By ? At + By : 0; };
  for (uint64_t At = Dynamic[DT_VERDEF]; !array<ELF64LE::Verdef>(At).empty();) {
    const ELF64LE::Verdef &Own = array<ELF64LE::Verdef>(At)[0];
    auto Name = array<ELF64LE::Verdaux>(At + Own.vd_aux);
    if (!Name.empty() && !(Own.vd_flags & VER_FLG_BASE))
      Names[Own.vd_ndx & VERSYM_VERSION] = dynamicString(Name[0].vda_name);
    At = Advance(At, Own.vd_next);
  }
  size_t Left = VERSYM_VERSION;
  for (uint64_t At = Dynamic[DT_VERNEED];
       !array<ELF64LE::Verneed>(At).empty();) {
    const ELF64LE::Verneed &Library = array<ELF64LE::Verneed>(At)[0];
    for (uint64_t Aux = At + Library.vn_aux;
         Left && !array<ELF64LE::Vernaux>(Aux).empty(); --Left) {
      const ELF64LE::Vernaux &Wanted = array<ELF64LE::Vernaux>(Aux)[0];
      Names[Wanted.vna_other & VERSYM_VERSION] = dynamicString(Wanted.vna_name);
      Aux = Advance(Aux, Wanted.vna_next);
    }
    At = Advance(At, Library.vn_next);
  }
  return Names;
}

void ElfObject::readSymbols(Tags &Dynamic) {
  size_t Count = countSymbols(Dynamic);
  for (const Pointer &P : Pointers)
    Count = std::max(Count, size_t(P.Symbol) + 1);
  DenseMap<uint16_t, StringRef> Versions = readVersions(Dynamic);
  auto VersionOf = array<ELF64LE::Half>(Dynamic[DT_VERSYM]);
  bool IsSymbolic =
      Dynamic.count(DT_SYMBOLIC) || Dynamic[DT_FLAGS] & DF_SYMBOLIC;

  for (auto [Index, S] :
       enumerate(array<ELF64LE::Sym>(Dynamic[DT_SYMTAB]).take_front(Count))) {
    uint16_t Numbered = Index < VersionOf.size() ? +VersionOf[Index] : 0;
    StringRef Name = dynamicString(S.st_name),
              Version = Versions.lookup(Numbered & VERSYM_VERSION);
    bool IsLocal = S.getBinding() == STB_LOCAL;
    Symbols.push_back(
        {Name, Version, S.st_value, S.st_size, S.getType(), S.isDefined(),
         S.isDefined() && (IsLocal || IsSymbolic || S.getVisibility()),
         bool(Numbered & VERSYM_HIDDEN)});
    ExportsResolvers |= S.isDefined() && S.getType() == STT_GNU_IFUNC;
    if (S.isDefined() && !IsLocal) {
      CachedHashStringRef Hashed(Name);
      Definitions[Hashed].push_back(Index);
      MayDefine.set(Hashed.hash() % MayDefine.size());
    }
  }
}

Error ElfObject::readRelocations(Range Table) {
  uint64_t Size = Table.End - Table.Begin;
  ArrayRef<ELF64LE::Rela> Entries = array<ELF64LE::Rela>(Table.Begin, Size);
  if (Entries.size() != Size / sizeof(ELF64LE::Rela))
    return failure("its relocations are truncated");
  for (const ELF64LE::Rela &R : Entries) {
    Pointer P = {R.r_offset, uint64_t(R.r_addend), R.getSymbol(false),
                 Pointer::Symbolic, false};
    // The two architectures' numbers do not overlap.
    switch (R.getType(false)) {
    case R_X86_64_RELATIVE:
    case R_AARCH64_RELATIVE:
      P.What = Pointer::Local;
      break;
    case R_X86_64_IRELATIVE:
    case R_AARCH64_IRELATIVE:
      P.What = Pointer::Chosen;
      P.IsSlot = true;
      break;
    case R_X86_64_COPY:
    case R_AARCH64_COPY:
      P.What = Pointer::Copied;
      break;
    case R_X86_64_GLOB_DAT:
    case R_X86_64_JUMP_SLOT:
    case R_AARCH64_GLOB_DAT:
    case R_AARCH64_JUMP_SLOT:
      P.IsSlot = true;
      break;
    default:
      if (!P.Symbol)
        continue;
    }
    Pointers.push_back(P);
  }
  return Error::success();
}

Error ElfObject::readDynamic(const ELF64LE::Phdr &Segment) {
  auto Entries = array<ELF64LE::Dyn>(Segment.p_vaddr, Segment.p_filesz)
                     .take_until([](const auto &E) { return !E.d_tag; });
  Tags Dynamic;
  for (const ELF64LE::Dyn &Entry : Entries)
    Dynamic[Entry.d_tag] = Entry.getVal();
  if (Dynamic.count(DT_REL) || Dynamic.count(DT_ANDROID_RELA))
    return failure("its relocations are of a kind that Linux does not use");
  Strings = toStringRef(array<uint8_t>(Dynamic[DT_STRTAB], Dynamic[DT_STRSZ]));

  for (const ELF64LE::Dyn &Entry : Entries) {
    StringRef Text = dynamicString(Entry.getVal());
    if (Entry.d_tag == DT_NEEDED)
      Needed.push_back(Text);
    else if (Entry.d_tag == DT_SONAME)
      Soname = Text;
    else if (Entry.d_tag == DT_RPATH)
      Rpath = Text;
    else if (Entry.d_tag == DT_RUNPATH)
      Runpath = Text;
    else if (Entry.d_tag == DT_INIT || Entry.d_tag == DT_FINI)
      Initializers.push_back(Entry.getVal());
    else if (is_contained<int64_t>(
                 {DT_AUDIT, DT_DEPAUDIT, DT_FILTER, DT_AUXILIARY}, Entry.d_tag))
      Unusual.push_back(Text);
  }
  auto Table = [&](int64_t Where, int64_t Size) {
    return Range{Dynamic[Where], Dynamic[Where] + Dynamic[Size]};
  };
  InitializerArrays = {Table(DT_PREINIT_ARRAY, DT_PREINIT_ARRAYSZ),
                       Table(DT_INIT_ARRAY, DT_INIT_ARRAYSZ),
                       Table(DT_FINI_ARRAY, DT_FINI_ARRAYSZ)};
  GlobalOffsetTable = Dynamic[DT_PLTGOT];
  BindsLazily = !Dynamic.count(DT_BIND_NOW) &&
                !(Dynamic[DT_FLAGS] & DF_BIND_NOW) &&
                !(Dynamic[DT_FLAGS_1] & DF_1_NOW);
  ChangesRightsOfCode |=
      Dynamic.count(DT_TEXTREL) || (Dynamic[DT_FLAGS] & DF_TEXTREL);

  for (Range Relocations :
       {Table(DT_RELA, DT_RELASZ), Table(DT_JMPREL, DT_PLTRELSZ)})
    if (Error E = readRelocations(Relocations))
      return E;
  for (const ELF64LE::Rel &R : Elf.decode_relrs(
           array<ELF64LE::Relr>(Dynamic[DT_RELR], Dynamic[DT_RELRSZ])))
    if (auto Word = array<support::ulittle64_t>(R.r_offset); !Word.empty())
      Pointers.push_back({R.r_offset, Word[0], 0, Pointer::Local, false});
  readSymbols(Dynamic);
  if (any_of(Pointers, [&](const Pointer &P) {
        return P.Symbol && P.Symbol >= Symbols.size();
      }))
    return failure("its dynamic symbols are truncated");
  return Error::success();
}

/// Without relocations, nothing tells an address from a number.
void ElfObject::guessPointers() {
  DenseSet<uint64_t> Relocated;
  for (const Pointer &P : Pointers)
    Relocated.insert(P.Place >> 3);
  // They describe code without leading to it.
  const Range Skipped[] = {section(".gopclntab"), section(".dynsym"),
                           section(".eh_frame")};
  for (const ELF64LE::Phdr &S : Segments) {
    Bytes Data = contents(S.p_vaddr);
    for (uint64_t Place = S.p_vaddr; Data.size() >= 8;
         ++Place, Data = Data.drop_front()) {
      uint64_t Word = support::endian::read64le(Data.data());
      if (Word >= Segments[0].p_vaddr && !(Word >> 47) &&
          (Place % 8
               ? !Program.code(Word).empty() && Program.code(Place).empty()
               : isMapped(Word)) &&
          !Relocated.contains(Place >> 3) &&
          none_of(Skipped, [&](Range R) { return R.contains(Place); }))
        Pointers.push_back({Place, Word, 0, Pointer::Guessed, false});
    }
  }
}

Expected<std::unique_ptr<ElfObject>>
ElfObject::parse(std::unique_ptr<MemoryBuffer> File, bool HasFacts) {
  Expected<Image> Program =
      Image::parse(arrayRefFromStringRef(File->getBuffer()));
  if (!Program)
    return Program.takeError();
  std::unique_ptr<ElfObject> O(
      new ElfObject(std::move(File), std::move(*Program)));
  ELF64LE::PhdrRange Headers = cantFail(O->Elf.program_headers());
  copy_if(Headers, std::back_inserter(O->Segments),
          [](const ELF64LE::Phdr &H) { return H.p_type == PT_LOAD; });
  O->readSections();
  if (HasFacts && !O->Program.hasLoader() && !O->Program.isLibrary())
    return O;

  auto Has = [&](uint32_t Type) {
    return any_of(Headers, [&](const auto &H) { return H.p_type == Type; });
  };
  // Only the program is protected in place: its libraries are mapped again.
  O->ChangesRightsOfCode =
      O->Program.hasWritableCode() ||
      (O->Program.arch() == Arch::X86_64
           ? !Has(PT_GNU_STACK)
           : Has(PT_GNU_PROPERTY) && !O->Program.isLibrary());
  bool IsDynamic = false;
  for (const ELF64LE::Phdr &H : Headers) {
    if (H.p_type == PT_INTERP)
      O->Interpreter =
          O->File->getBuffer().substr(H.p_offset, H.p_filesz).split('\0').first;
    else if (H.p_type == PT_DYNAMIC && !std::exchange(IsDynamic, true))
      if (Error E = O->readDynamic(H))
        return std::move(E);
  }
  if (!IsDynamic) {
    O->InitializerArrays = {O->section(".preinit_array"),
                            O->section(".init_array"),
                            O->section(".fini_array")};
    if (Error E = O->readRelocations(O->section(".rela.plt")))
      return std::move(E);
    erase_if(O->Pointers, [](const Pointer &P) { return P.Symbol; });
  }
  if (O->isAtFixedAddress() && !HasFacts)
    O->guessPointers();

  Range Slots = O->section(".got");
  for (Pointer &P : O->Pointers)
    P.IsSlot |= Slots.contains(P.Place) && P.Place % 8 == 0;
  sort(O->Pointers, [](const Pointer &A, const Pointer &B) {
    return std::tie(A.Place, A.What) < std::tie(B.Place, B.What);
  });
  return O;
}

} // namespace sysweir
