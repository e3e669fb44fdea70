// SPDX-License-Identifier: MIT

#include "load/Module.h"
#include "sysweir/Errors.h"
#include "llvm/Support/CRC.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using object::ELF64LE;

namespace sysweir {

static Bytes sectionNamed(const ElfFile &Elf, StringRef Name) {
  for (const ELF64LE::Shdr &S :
       expectedToStdOptional(Elf.sections()).value_or(ELF64LE::ShdrRange()))
    if (expectedToStdOptional(Elf.getSectionName(S)) == Name)
      return expectedToStdOptional(Elf.getSectionContents(S)).value_or(Bytes());
  return {};
}

/// Where gdb looks. Symbols of another build would prune what is live, so the
/// build ID or else the checksum must agree.
static std::unique_ptr<MemoryBuffer>
findDebugFile(const Root &System, StringRef Path, const ElfObject &Object) {
  StringRef Id = Object.image().buildId();
  Bytes DebugLink = sectionNamed(Object.elf(), ".gnu_debuglink");
  std::vector<std::string> Candidates;
  if (!Id.empty())
    Candidates.push_back(System.outer("/usr/lib/debug/.build-id/" +
                                      Id.take_front(2) + "/" + Id.substr(2) +
                                      ".debug"));
  if (DebugLink.size() > 4) {
    std::string Name = toStringRef(DebugLink).split('\0').first.str(),
                Beside = sys::path::parent_path(Path).str() + "/";
    Candidates.push_back(Beside + Name);
    Candidates.push_back(Beside + ".debug/" + Name);
    Candidates.push_back(
        System.outer("/usr/lib/debug" + System.inner(Beside) + Name));
  }

  for (const std::string &Candidate : Candidates) {
    auto File = expectedToStdOptional(
        readRegularFile(System.resolve(Candidate).value_or("")));
    auto Elf =
        File ? expectedToStdOptional(ElfFile::create((*File)->getBuffer()))
             : std::nullopt;
    if (!Elf || sectionNamed(*Elf, ".symtab").empty())
      continue;
    if (Id.empty() ? crc32(arrayRefFromStringRef((*File)->getBuffer())) ==
                         support::endian::read32le(DebugLink.end() - 4)
                   : StringRef(toHex(sectionNamed(*Elf, ".note.gnu.build-id"),
                                     /*LowerCase=*/true))
                         .ends_with(Id))
      return std::move(*File);
  }
  return nullptr;
}

Error Module::read(std::unique_ptr<MemoryBuffer> File, const Facts &Known) {
  if (Error E = ElfObject::parse(std::move(File), HasFacts).moveInto(Object))
    return E;
  Map = std::make_unique<CodeMap>(image(), Known);
  return Target::create(image(), base()).moveInto(Machine);
}

Error Module::open(Bytes File, const Facts &Known) {
  HasFacts = true;
  if (Error E =
          read(MemoryBuffer::getMemBuffer(toStringRef(File), "", false), Known))
    return E;
  Symbols = std::make_unique<SymbolMap>(*Object, std::nullopt);
  return Error::success();
}

Error Module::open(const Root &System, StringRef Real) {
  static const Facts None;
  Path = Real;
  Expected<std::unique_ptr<MemoryBuffer>> File = mapRegularFile(Path);
  if (!File)
    return File.takeError();
  if (Error E = read(std::move(*File), None))
    return E;
  if (sectionNamed(Object->elf(), ".symtab").empty())
    DebugFile = findDebugFile(System, Path, *Object);
  Symbols = std::make_unique<SymbolMap>(
      *Object, DebugFile ? cantFail(ElfFile::create(DebugFile->getBuffer()))
                         : Object->elf());
  return Error::success();
}

Error Module::open(Bytes File, StringRef Real) {
  static const Facts None;
  Path = Real;
  if (Error E =
          read(MemoryBuffer::getMemBuffer(toStringRef(File), "", false), None))
    return E;
  Symbols = std::make_unique<SymbolMap>(*Object, Object->elf());
  return Error::success();
}

Bytes Module::storedFacts(const Root &System) {
  if (!image().facts().empty())
    return image().facts();
  std::call_once(HasDebugFile, [&] {
    if (!DebugFile)
      DebugFile = findDebugFile(System, Path, *Object);
  });
  return DebugFile
             ? sectionNamed(cantFail(ElfFile::create(DebugFile->getBuffer())),
                            ProgramFactsSection)
             : Bytes();
}

std::optional<Policy::Digest> Module::digest() {
  std::call_once(HasDigest, [&] {
    Digest = digestOfCode(arrayRefFromStringRef(Object->wholeFile()));
  });
  return Digest;
}

uint64_t Module::base() const {
  return Object->isAtFixedAddress() && !HasFacts ? 0 : 0x7e5700000000;
}

bool Module::startsFunction(uint64_t Address) const {
  if (Map->startsFunction(Address) || Map->sizedFunctionAt(Address))
    return Map->startsFunction(Address);
  auto [Extent, IsDescribed] = Symbols->extentAround(Address);
  const UnwindEntry *Unwind = Symbols->unwindEntryAt(Address);
  return IsDescribed && Extent.Begin == Address &&
         !(Unwind && Unwind->StartsInFrame);
}

uint64_t Module::slotOfStub(uint64_t Address) const {
  // What leads to a function of this very file is a tail call.
  const Pointer *Slot = Object->slotAt(Machine->slotOfStub(Address));
  bool IsBound =
      Slot &&
      (Slot->What == Pointer::Symbolic ||
       (Slot->What == Pointer::Chosen && !Machine->slotOfStub(Slot->Target)));
  return IsBound && Symbols->namesAt(Address).empty() ? Slot->Place : 0;
}

bool Module::isPlt(Range Extent) const {
  // Its first entry is no stub.
  constexpr uint64_t StubSize = 16;
  return slotOfStub(Extent.Begin + StubSize) &&
         slotOfStub(Extent.Begin + 2 * StubSize);
}

bool Module::endsInAbsentCall(Range Extent) const {
  const CallingConvention &ABI = Machine->convention();
  uint64_t At = Extent.End - ABI.InstructionAlignment;
  if (ABI.ReturnAddress == StackedReturnAddress ||
      !Symbols->extentAround(At).second || !Machine->decode(At).IsPadding)
    return false;
  // Padding that leads into the next function has a return address to pass on.
  for (; Extent.contains(At); At -= ABI.InstructionAlignment) {
    Instruction::Kind What = Machine->decode(At).What;
    if (What != Instruction::Plain)
      return What == Instruction::Call;
    if (any_of(Machine->effects(At), [&](const Operation &Step) {
          return Step.To == ABI.ReturnAddress;
        }))
      break;
  }
  return false;
}

/// By the alias that its users are likeliest to know.
static StringRef bestName(ArrayRef<NamedRange> Aliases) {
  auto Rank = [](const NamedRange &N) {
    return std::pair(N.Name.find_first_not_of('_'), N.Name.size());
  };
  const NamedRange *Best =
      min_element(Aliases, [&](const NamedRange &A, const NamedRange &B) {
        return Rank(A) < Rank(B);
      });
  return Aliases.empty() ? "" : Best->Name;
}

StringRef Module::nameOfCallee(uint64_t Address) const {
  const Pointer *Slot =
      Object->slotAt(isCode(Address) ? slotOfStub(Address) : Address);
  if (Slot && Slot->Symbol)
    return Object->Symbols[Slot->Symbol].Name;
  return bestName(Symbols->namesAt(Slot ? Slot->Target : Address));
}

std::string Module::describe(uint64_t Address) const {
  if (HasFacts)
    return Map->describe(Address);
  auto [Extent, IsDescribed] = Symbols->extentAround(Address);
  uint64_t Start =
      IsDescribed && Symbols->namesAt(Address).empty() ? Extent.Begin : Address;
  StringRef Name = bestName(Symbols->namesAt(Start));
  if (Name.empty())
    return hex(Address);
  return Start == Address ? Name.str()
                          : Name.str() + "+" + hex(Address - Start);
}

} // namespace sysweir
