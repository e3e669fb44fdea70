// SPDX-License-Identifier: MIT

#include "Module.h"
#include "Outline.h"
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

Module::Module() = default;
Module::~Module() = default;

Expected<std::unique_ptr<Module>> Module::open(const Root &System,
                                               StringRef Path) {
  std::unique_ptr<Module> M(new Module());
  M->Path = Path;
  Expected<std::unique_ptr<MemoryBuffer>> File = mapRegularFile(Path);
  if (!File)
    return File.takeError();
  if (Error E = ElfObject::parse(std::move(*File)).moveInto(M->Object))
    return std::move(E);
  if (Error E =
          Target::create(M->Object->image(), M->base()).moveInto(M->Machine))
    return std::move(E);

  if (sectionNamed(M->Object->elf(), ".symtab").empty())
    M->DebugFile = findDebugFile(System, Path, *M->Object);
  M->Marks = std::make_unique<Landmarks>(
      *M->Object, M->DebugFile
                      ? cantFail(ElfFile::create(M->DebugFile->getBuffer()))
                      : M->Object->elf());
  return M;
}

uint64_t Module::base() const {
  return Object->isAtFixedAddress() ? 0 : 0x7e5700000000;
}

uint64_t Module::slotOfStub(uint64_t Address) const {
  // What leads to a function of this very file is a tail call.
  const Pointer *Slot = Object->slotAt(Machine->slotOfStub(Address));
  bool IsBound =
      Slot &&
      (Slot->What == Pointer::Symbolic ||
       (Slot->What == Pointer::Chosen && !Machine->slotOfStub(Slot->Target)));
  return IsBound && Marks->namesAt(Address).empty() ? Slot->Place : 0;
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
      !Marks->extentAround(At).second || !Machine->decode(At).IsPadding)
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
  return bestName(Marks->namesAt(Slot ? Slot->Target : Address));
}

std::string Module::describe(uint64_t Address) const {
  auto [Extent, IsDescribed] = Marks->extentAround(Address);
  uint64_t Start =
      IsDescribed && Marks->namesAt(Address).empty() ? Extent.Begin : Address;
  StringRef Name = bestName(Marks->namesAt(Start));
  if (Name.empty())
    return hex(Address);
  return Start == Address ? Name.str()
                          : Name.str() + "+" + hex(Address - Start);
}

/// By the standards that define them.
static bool neverReturns(StringRef Name) {
  return is_contained({"abort", "exit", "_exit", "_Exit", "quick_exit",
                       "pthread_exit", "longjmp", "_longjmp", "siglongjmp",
                       "__longjmp_chk", "__assert_fail", "__stack_chk_fail",
                       "__chk_fail", "__cxa_throw", "__cxa_rethrow",
                       "_Unwind_Resume", "_ZSt9terminatev"},
                      Name);
}

bool Module::mayReturn(uint64_t Address) {
  std::lock_guard Guard(Lock);
  if (!Object->isMapped(Address))
    return true;
  auto [Known, IsNew] = Returning.try_emplace(Address, true);
  if (!IsNew)
    return Known->second;
  if (!isCode(Address) || slotOfStub(Address))
    return Known->second = !neverReturns(nameOfCallee(Address));
  auto [Extent, IsDescribed] = Marks->extentAround(Address);
  if (!IsDescribed)
    return true;

  // It has no way out but calls and traps.
  Instruction Last;
  for (uint64_t At = Extent.Begin; At < Extent.End;) {
    Instruction I = Machine->decode(At);
    bool Jumps = I.What == Instruction::Jump || I.What == Instruction::Branch;
    if (!I.Size || I.What == Instruction::Return ||
        I.What == Instruction::IndirectJump ||
        (Jumps && !Extent.contains(I.Target)))
      return true;
    if (!I.IsPadding)
      Last = I;
    At += I.Size;
  }
  bool Stops = is_contained(
      {Instruction::Call, Instruction::Jump, Instruction::Trap}, Last.What);
  return Known->second = !Stops && !endsInAbsentCall(Extent);
}

void Module::findCallTargets() {
  std::vector<uint64_t> &Found = CallTargets.emplace();
  std::vector<std::pair<uint64_t, uint64_t>> Jumps;
  uint8_t Step = Machine->convention().InstructionAlignment;
  for (Range Code : Object->CodeSegments) {
    while (Code.Begin < Code.End) {
      auto [Extent, IsDescribed] = Marks->extentAround(Code.Begin);
      Instruction I = IsDescribed ? Instruction() : Machine->decode(Code.Begin);
      // On AArch64, what adr names is the base of a jump table.
      if ((I.What == Instruction::Call ||
           (I.What == Instruction::Plain && I.Target && Step == 1)) &&
          I.Target != Code.Begin + I.Size)
        Found.push_back(I.Target);
      if (I.What == Instruction::Jump)
        Jumps.emplace_back(Code.Begin, I.Target);
      Code.Begin =
          IsDescribed ? Extent.End : Code.Begin + std::max(I.Size, Step);
    }
  }
  for (const NamedRange &F : Marks->functions())
    Found.push_back(F.Address);
  sort(Found);

  // A jump across the start of a function is a tail call.
  erase_if(Jumps, [&](auto Jump) {
    return upper_bound(Found, Jump.first) == upper_bound(Found, Jump.second);
  });
  append_range(Found, make_second_range(Jumps));
  sort(Found);
}

/// Without tables, code is cut where calls and pointers lead.
Range Module::extentOfUndescribed(uint64_t Address) {
  if (!CallTargets)
    findCallTargets();
  Range Extent = Marks->extentAround(Address).first,
        Section = Object->sectionAround(Address);
  Extent.Begin = std::max(Extent.Begin, Section.Begin);
  Extent.End =
      std::min(Extent.End, Address + Object->image().code(Address).size());
  auto After = upper_bound(*CallTargets, Address);
  if (After != CallTargets->begin())
    Extent.Begin = std::max(Extent.Begin, After[-1]);
  if (After != CallTargets->end())
    Extent.End = std::min(Extent.End, *After);
  return Extent;
}

const Routine &Module::routineAt(uint64_t Address) {
  std::lock_guard Guard(Lock);
  auto Swept = [&](uint64_t Entry, Bounds Within) -> const Routine & {
    std::unique_ptr<Routine> &Known = Routines[Entry];
    if (Known)
      return *Known;
    Known = std::make_unique<Routine>(sweep(*this, Entry, Within));
    if (Known->JumpsIndirectly && Within.TriesAll == Bounds::Never)
      Known->Links.push_back({Link::Nowhere, Entry, Link::Beside});
    return *Known;
  };
  auto [Extent, IsDescribed] = Marks->extentAround(Address);
  if (IsDescribed) {
    const Routine &Whole = Swept(Extent.Begin, {Extent, Bounds::Always});
    return Whole.hasInstructionAt(Address)
               ? Whole
               : Swept(Address, {Extent, Bounds::Never});
  }

  // Code with few calls, such as Haskell's, is entered at a million places,
  // which must not each sweep all that is around them.
  constexpr uint64_t Short = 1 << 10, Long = 64 << 10;
  Extent = extentOfUndescribed(Address);
  uint64_t Size = Extent.End - Extent.Begin;
  if (Size <= (Address == Extent.Begin ? Long : Short))
    return Swept(Address, {Extent, Bounds::IfItJumpsIndirectly});
  return Swept(Address, {{Address, std::min(Address + Short, Extent.End)},
                         Bounds::Never,
                         /*IsWindow=*/Address + Short < Extent.End});
}

const Routine &Module::windowAt(uint64_t Address) {
  constexpr uint64_t Size = 8 << 10;
  std::lock_guard Guard(Lock);
  auto [Whole, IsDescribed] = Marks->extentAround(Address);
  if (IsDescribed)
    return routineAt(Whole.Begin);
  Whole = extentOfUndescribed(Address);
  uint64_t Begin = Address - (Address - Whole.Begin) % Size,
           End = std::min(Begin + Size, Whole.End);
  std::unique_ptr<Routine> &Known = Windows[Begin];
  if (Known)
    return *Known;
  Known = std::make_unique<Routine>(
      sweep(*this, Begin, {{Begin, End}, Bounds::Always, End != Whole.End}));
  Known->ForeignSite = 0;
  for (uint64_t Other : {Begin - 1, End})
    if (Whole.contains(Other))
      Known->Links.push_back({Link::Nowhere, Other, Link::Beside});
  return *Known;
}

Outline &Module::outlineOf(const Routine &Body, const Entrances &Ways) {
  std::lock_guard Guard(Lock);
  std::unique_ptr<Outline> &Known = Outlines[{&Body, Ways}];
  if (!Known)
    Known = std::make_unique<Outline>(*this, Body, Ways);
  return *Known;
}

} // namespace sysweir
