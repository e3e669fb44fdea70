// SPDX-License-Identifier: MIT
//
// Decodes one routine. Control flow is followed from the entry, past the end of
// the extent too. What that leaves out of a function may be a switch case, a
// landing pad or data: it is tried as code, and kept if it decodes.

#include "lift/stock/StockModule.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace sysweir {
namespace {

constexpr uint8_t LongestX86 = 15;

class Sweeper {
public:
  Sweeper(StockModule &File, uint64_t Entry, Bounds Within)
      : File(File), Object(File.object()), Machine(File.machine()),
        Within(Within), Out{Entry, Within.Extent,
                            BitVector(Within.Extent.End - Within.Extent.Begin)},
        IsCovered(Out.StartsInstruction) {}
  Routine run();

private:
  struct Decoded {
    uint64_t Address;
    Instruction What;
    AddressHints Found;
  };

  uint64_t follow(uint64_t Address, bool IsCertain);
  void drain();
  void keep(const Decoded &D, bool IsCertain);
  void transfer(uint64_t From, uint64_t To, bool IsCall);
  void mention(uint64_t From, const AddressHint &C);
  void noteVsyscall(uint64_t From, uint64_t Address) {
    if (isInVsyscallPage(Address) && Object.image().arch() == Arch::X86_64)
      Out.VsyscallSite = From;
  }
  void pairWithPages();
  void readJumpTable(uint64_t From, uint64_t Table);
  bool startsAnotherTable(uint64_t Address);

  StockModule &File;
  const ElfObject &Object;
  const Target &Machine;
  Bounds Within;
  Routine Out;
  BitVector IsCovered;
  /// With whether control surely gets there.
  std::vector<std::pair<uint64_t, bool>> Work;
  std::vector<Decoded> Run;
  std::vector<std::pair<uint64_t, AddressHint>> PageHints;
};

void Sweeper::transfer(uint64_t From, uint64_t To, bool IsCall) {
  if (uint64_t Slot = File.slotOfStub(To))
    Out.Xrefs.push_back(
        {From, Slot, IsCall ? Xref::CallThroughSlot : Xref::JumpThroughSlot});
  else if (File.isCode(To))
    Out.Xrefs.push_back({From, To, IsCall ? Xref::Call : Xref::Jump});
}

void Sweeper::mention(uint64_t From, const AddressHint &C) {
  uint64_t To = C.Value;
  if (C.What == AddressHint::Immediate && !Object.isAtFixedAddress()) {
    // The large code model counts from the global offset table, in 64 bits.
    constexpr uint8_t MovabsSize = 10;
    To += Object.GlobalOffsetTable;
    if (!Object.isMapped(To) || Machine.decode(From).Size != MovabsSize ||
        Machine.effects(From).size() != 1)
      return;
  }
  if (!Object.isMapped(To))
    return;
  if (C.What == AddressHint::Access) {
    if (!Object.pointersIn({To, To + C.Size}).empty())
      Out.Xrefs.push_back({From, To, Xref::Access, C.Size});
  } else if (uint64_t Slot = File.slotOfStub(To)) {
    Out.Xrefs.push_back({From, Slot, Xref::Access});
  } else {
    Out.Xrefs.push_back({From, To, Xref::Address});
  }
}

void Sweeper::keep(const Decoded &D, bool IsCertain) {
  const Instruction &I = D.What;
  uint64_t Offset = D.Address - Out.Extent.Begin;
  Out.StartsInstruction.set(Offset);
  IsCovered.set(Offset, std::min<uint64_t>(Offset + I.Size, IsCovered.size()));

  noteVsyscall(D.Address, I.Target);
  for (const AddressHint &C : D.Found)
    noteVsyscall(D.Address, C.Value);
  // A call to a weak function that is absent leads to zero.
  Out.GoesAstray |= IsCertain && I.What != Instruction::Plain && I.Target &&
                    !File.isCode(I.Target) && !isInVsyscallPage(I.Target);
  switch (I.What) {
  case Instruction::Jump:
  case Instruction::Branch:
    if (Out.Extent.contains(I.Target) && !File.slotOfStub(I.Target))
      Work.emplace_back(I.Target, IsCertain);
    else
      transfer(D.Address, I.Target, /*IsCall=*/false);
    break;
  case Instruction::Call:
    transfer(D.Address, I.Target, /*IsCall=*/true);
    break;
  case Instruction::IndirectCall:
  case Instruction::IndirectJump:
    if (D.Found.size() == 1 && D.Found[0].What == AddressHint::Access &&
        Object.slotAt(D.Found[0].Value)) {
      Out.Xrefs.push_back({D.Address, D.Found[0].Value,
                           I.What == Instruction::IndirectCall
                               ? Xref::CallThroughSlot
                               : Xref::JumpThroughSlot});
      return;
    }
    Out.JumpsIndirectly |= I.What == Instruction::IndirectJump;
    break;
  case Instruction::Syscall:
    Out.Sites.push_back(D.Address);
    break;
  case Instruction::ForeignSyscall:
    if (!Out.ForeignSite &&
        toStringRef(Object.contents(D.Address)).starts_with("\xcd\x80"))
      Out.ForeignSite = D.Address;
    break;
  default:
    break;
  }
  for (const AddressHint &C : D.Found) {
    if (C.Base == NoReg)
      mention(D.Address, C);
    else
      PageHints.emplace_back(D.Address, C);
  }
}

/// Decodes straight on, as far as a call or a system call: what comes after
/// those is less certain. Returns where it stopped.
uint64_t Sweeper::follow(uint64_t Address, bool IsCertain) {
  Run.clear();
  Instruction::Kind Last = Instruction::Plain;
  bool GoesOn = true, IsPadding = true;
  while (GoesOn && Out.Extent.contains(Address) &&
         !Out.hasInstructionAt(Address)) {
    Decoded &D = Run.emplace_back(Decoded{Address});
    D.What = Machine.decode(Address, &D.Found);
    Last = D.What.What;
    IsPadding &= D.What.IsPadding;
    GoesOn = is_contained({Instruction::Plain, Instruction::Branch}, Last);
    Address += D.What.Size;
  }
  if (Last == Instruction::Stop) {
    if (!IsCertain)
      return Address + Machine.convention().InstructionAlignment;
    Run.pop_back();
    Out.GoesAstray = true;
    // It may be newer than the disassembler, and of any length.
    uint8_t Step = Machine.convention().InstructionAlignment;
    for (uint8_t Size = Step; Size <= (Step == 1 ? LongestX86 : Step);
         Size += Step)
      Work.emplace_back(Address + Size, false);
  }
  for (const Decoded &D : Run)
    keep(D, IsCertain);

  bool Calls = Last == Instruction::Call || Last == Instruction::IndirectCall;
  bool Resumes =
      is_contained({Instruction::Syscall, Instruction::ForeignSyscall,
                    Instruction::Breakpoint},
                   Last);
  if (Last == Instruction::Syscall && Run.size() > 1)
    Resumes = !Machine.choosesLastCall(Run.end()[-2].Address);
  if (Run.empty() || !(GoesOn || Calls || Resumes))
    return Address;
  if (Out.Extent.contains(Address)) {
    if (!GoesOn &&
        (Last != Instruction::Call || File.mayReturn(Run.back().What.Target)))
      Work.emplace_back(Address, false);
  } else if (Within.IsWindow || (!Calls && (IsCertain || !IsPadding) &&
                                 !File.endsInAbsentCall(Out.Extent))) {
    // A function ends with a call only if that does not return.
    transfer(Address, Address, /*IsCall=*/false);
  }
  return Address;
}

void Sweeper::drain() {
  while (!Work.empty()) {
    auto [Address, IsCertain] = Work.back();
    Work.pop_back();
    follow(Address, IsCertain);
  }
}

/// AArch64 forms an address in two instructions that may lie far apart, so an
/// offset is paired with every page that its register ever holds.
void Sweeper::pairWithPages() {
  std::array<SmallVector<uint64_t, 2>, RegCount> Pages;
  auto Add = [&](Reg To, uint64_t Page) {
    bool IsNew = To != Machine.convention().StackPointer &&
                 !is_contained(Pages[To], Page);
    if (IsNew)
      Pages[To].push_back(Page);
    return IsNew;
  };
  for (bool Grew = true; std::exchange(Grew, false);) {
    for (const auto &[From, C] : PageHints) {
      if (C.What == AddressHint::Page)
        Grew |= Add(C.Base, C.Value);
      for (size_t I = 0;
           C.What == AddressHint::Move && I < Pages[C.Value].size(); ++I)
        Grew |= Add(C.Base, Pages[C.Value][I]);
    }
  }

  for (const auto &[From, C] : PageHints) {
    if (C.What != AddressHint::Address && C.What != AddressHint::Access)
      continue;
    for (uint64_t Page : Pages[C.Base]) {
      // Most such pairs are chance, which seldom hits the start of a function.
      uint64_t To = Page + C.Value;
      auto [Extent, IsDescribed] = File.symbolMap().extentAround(To);
      if (!File.isCode(To) ||
          (To % Machine.convention().InstructionAlignment == 0 &&
           (!IsDescribed || Extent == Out.Extent || To == Extent.Begin ||
            File.slotOfStub(To) || !File.symbolMap().namesAt(To).empty())))
        mention(From, {C.What, To, NoReg, C.Size});
    }
  }
}

static uint64_t tableEntry(const ElfObject &Object, uint64_t Table,
                           uint64_t At) {
  Bytes Entry = Object.readOnly(At);
  return Entry.size() < 4
             ? 0
             : Table + int32_t(support::endian::read32le(Entry.data()));
}

/// The code that its first entry leads to takes its address.
bool Sweeper::startsAnotherTable(uint64_t Address) {
  auto [Extent, IsDescribed] =
      File.symbolMap().extentAround(tableEntry(Object, Address, Address));
  return IsDescribed &&
         binary_search(File.linearSweepOf(Extent).Addresses, Address);
}

/// A case may lie in a cold part to which nothing else leads. The table has no
/// relocations, and nothing marks its end.
void Sweeper::readJumpTable(uint64_t From, uint64_t Table) {
  for (uint64_t At = Table; Object.readOnly(At).size() >= 4; At += 4) {
    uint64_t To = tableEntry(Object, Table, At);
    if (Out.Extent.contains(To))
      continue;
    if (!File.isCode(To) || (At != Table && startsAnotherTable(At)))
      return;
    auto [Extent, IsDescribed] = File.symbolMap().extentAround(To);
    // Nor is the PLT a cold part.
    if (IsDescribed && File.isPlt(Extent))
      return;
    if (IsDescribed &&
        !File.linearSweepOf(Extent).StartsInstruction.test(To - Extent.Begin))
      return;
    Out.Xrefs.push_back({From, To, Xref::Address});
  }
}

Routine Sweeper::run() {
  Work.emplace_back(Out.Entry, true);
  drain();
  bool TriesAll =
      Within.TriesAll == Bounds::Always ||
      (Within.TriesAll == Bounds::IfItJumpsIndirectly && Out.JumpsIndirectly);
  for (int Offset = TriesAll ? IsCovered.find_first_unset() : -1;
       Offset >= 0;) {
    uint64_t End = follow(Out.Extent.Begin + Offset, false) - Out.Extent.Begin;
    drain();
    Offset = End < IsCovered.size()
                 ? IsCovered.find_first_unset_in(End, IsCovered.size())
                 : -1;
  }
  pairWithPages();

  for (size_t I = 0, Count = Out.Xrefs.size(); I < Count; ++I)
    if (Xref L = Out.Xrefs[I]; Out.JumpsIndirectly && L.What == Xref::Address &&
                               L.To % 4 == 0 && !File.isCode(L.To))
      readJumpTable(L.From, L.To);
  if (const UnwindEntry *Unwind = File.symbolMap().unwindEntryAt(Out.Entry)) {
    std::set<uint64_t> Pads;
    for (const LandingPad &Pad : readLandingPads(Object.image(), *Unwind))
      Pads.insert(Pad.Address);
    for (uint64_t Pad : Pads)
      Out.Xrefs.push_back({Xref::Nowhere, Pad, Xref::Resume});
    if (File.isCode(Unwind->Personality))
      Out.Xrefs.push_back({Xref::Nowhere, Unwind->Personality, Xref::Resume});
  }

  sort(Out.Xrefs, [](const Xref &A, const Xref &B) {
    return std::tie(A.From, A.To, A.What) < std::tie(B.From, B.To, B.What);
  });
  sort(Out.Sites);
  Out.Xrefs.shrink_to_fit();
  return std::move(Out);
}

} // namespace

Routine sweep(StockModule &File, uint64_t Entry, Bounds Within) {
  return Sweeper(File, Entry, Within).run();
}

} // namespace sysweir
