// SPDX-License-Identifier: MIT
//
// Control flow is followed from the entry. What that leaves out of a function
// may be a switch case, a landing pad or data: where the bounds ask for it, it
// is tried as code, and kept if it decodes. Code outside the bounds is another
// routine's, so a jump there is a tail call.

#include "lift/Sweeper.h"
#include "runtime/Libc.h"
#include "target/CfiInstructions.h"

using namespace llvm;

namespace sysweir {

void Sweeper::markReturning() {
  if (!std::exchange(Out.Returns, true))
    File.NewlyReturning.push_back(&Out);
}

void Sweeper::lead(uint64_t From, uint64_t To, Xref::Kind What) {
  if (!Out.Extent.contains(To))
    return;
  Out.Xrefs.push_back({From, To, What});
  Work.emplace_back(To, true);
}

void Sweeper::goOn(uint64_t From, const Instruction &I, bool IsCertain) {
  uint64_t Next = From + I.Size;
  // A function ends with a call only if that does not return, and a breakpoint
  // at its end is padding.
  bool Ends = I.What == Instruction::Call ||
              I.What == Instruction::IndirectCall ||
              I.What == Instruction::Breakpoint || (I.IsPadding && !IsCertain);
  if (Out.Extent.contains(Next))
    Work.emplace_back(Next, IsCertain);
  else if (Within.IsWindow ||
           (!Ends && !Out.Compiled && !File.endsInAbsentCall(Out.Extent)))
    transfer(Next, Next, /*IsCall=*/false);
  // Bounds that are a guess may have cut off its return.
  else
    return Within.IsDescribed || File.hasFacts() ? void() : markReturning();
  Out.GoesOn.set(From - Out.Extent.Begin);
}

void Sweeper::transferThrough(uint64_t From, uint64_t Slot, bool IsCall) {
  Out.Xrefs.push_back(
      {From, Slot, IsCall ? Xref::CallThroughSlot : Xref::JumpThroughSlot});
  if (!IsCall)
    markReturning();
  else if (!libc::neverReturns(File.nameOfCallee(Slot)) &&
           (!Out.Compiled || Out.Compiled->callReturns(From)))
    goOn(From, File.decode(From, nullptr), File.hasFacts());
}

void Sweeper::transfer(uint64_t From, uint64_t To, bool IsCall) {
  if (uint64_t Slot = File.slotOfStub(To))
    return transferThrough(From, Slot, IsCall);
  bool IsCode = File.isCode(To);
  if (IsCode)
    Out.Xrefs.push_back({From, To, IsCall ? Xref::Call : Xref::Jump});
  if (IsCall && Out.Compiled && !Out.Compiled->callReturns(From))
    return;
  // In stock code nobody has checked that the callee keeps to its stack: it may
  // resume this routine's caller without ever returning itself.
  if (IsCode && (IsCall || File.hasFacts()))
    File.NewCalls.push_back({this, IsCall ? From : 0, To});
  else if (IsCall)
    goOn(From, File.decode(From, nullptr), false);
  else if (!File.hasFacts())
    markReturning();
}

uint64_t Sweeper::slotCalledBy(const Decoded &D) const {
  bool IsIndirect = D.What.What == Instruction::IndirectCall ||
                    D.What.What == Instruction::IndirectJump;
  return IsIndirect && D.Found.size() == 1 &&
                 D.Found[0].What == AddressHint::Access &&
                 File.object().slotAt(D.Found[0].Value)
             ? D.Found[0].Value
             : 0;
}

void Sweeper::transferIndirectly(const Decoded &D) {
  bool IsCall = D.What.What == Instruction::IndirectCall;
  if (uint64_t Slot = slotCalledBy(D))
    return transferThrough(D.Address, Slot, IsCall);
  if (IsCall) {
    if (!Out.Compiled || Out.Compiled->callReturns(D.Address))
      goOn(D.Address, D.What, File.hasFacts());
    return;
  }
  const FunctionFacts::Jump *Known =
      Out.Compiled ? Out.Compiled->jumpAt(D.Address) : nullptr;
  Out.JumpsIndirectly |= !Known;
  if (!Known || Known->Targets.empty())
    markReturning();
}

/// It may be newer than the disassembler, and of any length.
void Sweeper::stepOverUndecodable(uint64_t Address) {
  constexpr uint8_t LongestX86 = 15;
  Out.GoesAstray = true;
  if (auto Statement =
          Out.Compiled ? Out.Compiled->assemblyAt(Address) : std::nullopt) {
    lead(Address, Statement->End, Xref::Case);
    return lead(Xref::Nowhere, Statement->End, Xref::Label);
  }
  if (File.hasFacts() && !Within.IsDescribed)
    return;
  Out.GoesOn.set(Address - Out.Extent.Begin);
  markReturning();
  uint8_t Step = Machine.convention().InstructionAlignment;
  for (uint8_t Size = Step; Size <= (Step == 1 ? LongestX86 : Step);
       Size += Step)
    Work.emplace_back(Address + Size, false);
}

void Sweeper::keep(const Decoded &D, bool IsCertain) {
  const Instruction &I = D.What;
  uint64_t Offset = D.Address - Out.Extent.Begin;
  Out.StartsInstruction.set(Offset);
  IsCovered.set(Offset, std::min<uint64_t>(Offset + I.Size, IsCovered.size()));
  // A call to a weak function that is absent leads to zero.
  Out.GoesAstray |= IsCertain && I.What != Instruction::Plain && I.Target &&
                    !File.isCode(I.Target) && !isInVsyscallPage(I.Target);
  visit(D);
  // For asm goto too, which a fault, a patch or the abort of a restartable
  // sequence may leave.
  if (const FunctionFacts::Jump *Known =
          Out.Compiled ? Out.Compiled->jumpAt(D.Address) : nullptr)
    for (uint64_t To : Known->Targets) {
      // A later pass puts a BTI before the label that the facts have.
      uint64_t Before = To - cfi::WordSize;
      bool HasBti = Before != Out.Entry &&
                    cfi::isLandingPad(cfi::wordAt(File.image(), Before));
      lead(D.Address, HasBti ? Before : To, Xref::Case);
    }

  switch (I.What) {
  case Instruction::Jump:
  case Instruction::Branch:
    if (Out.Extent.contains(I.Target) && !File.slotOfStub(I.Target))
      Work.emplace_back(I.Target, IsCertain);
    else
      transfer(D.Address, I.Target, /*IsCall=*/false);
    break;
  case Instruction::Call:
    return transfer(D.Address, I.Target, /*IsCall=*/true);
  case Instruction::IndirectCall:
  case Instruction::IndirectJump:
    return transferIndirectly(D);
  case Instruction::Return:
    return markReturning();
  case Instruction::Syscall:
    return Out.Sites.push_back(D.Address);
  case Instruction::Stop:
    return stepOverUndecodable(D.Address);
  default:
    break;
  }
}

bool Sweeper::endsThread(ArrayRef<Decoded> Run) const {
  for (const Decoded &D : reverse(Run.drop_back()))
    if (!cfi::isInstrumentation(cfi::wordAt(File.image(), D.Address)))
      return !Out.Compiled && Machine.choosesLastCall(D.Address);
  return false;
}

/// Decodes straight on, as far as a call or a system call: in stock code, what
/// comes after those is less certain. Returns where it stopped.
uint64_t Sweeper::follow(uint64_t Address, bool IsCertain) {
  SmallVector<Decoded, 16> Run;
  bool GoesOn = true, IsPadding = true;
  while (GoesOn && Out.Extent.contains(Address) &&
         !Out.hasInstructionAt(Address)) {
    Decoded &D = Run.emplace_back(Decoded{Address});
    D.What = File.decode(Address, &D.Found);
    IsPadding &= D.What.IsPadding;
    GoesOn =
        is_contained({Instruction::Plain, Instruction::Branch}, D.What.What);
    Address += D.What.Size;
  }
  if (GoesOn && is_contained(Endings, Address)) {
    erase(Endings, Address);
    goOn(Address, File.decode(Address, nullptr), File.hasFacts());
  }
  if (Run.empty())
    return Address;
  Decoded &Last = Run.back();
  if (Last.What.What == Instruction::Stop && !IsCertain) {
    markReturning();
    return Address + Machine.convention().InstructionAlignment;
  }
  for (const Decoded &D : Run) {
    keep(D, IsCertain);
    if (&D != &Last)
      Out.GoesOn.set(D.Address - Out.Extent.Begin);
  }

  Last.What.IsPadding = IsPadding;
  if (Last.What.What == Instruction::Syscall && endsThread(Run))
    Endings.push_back(Last.Address);
  else if (GoesOn)
    goOn(Last.Address, Last.What, IsCertain);
  // A handler may step over a trap that the author of some assembly has set.
  else if (Last.What.What == Instruction::Trap
               ? Out.Compiled && !Out.hasFactsAt(Last.Address)
               : is_contained({Instruction::Syscall,
                               Instruction::ForeignSyscall,
                               Instruction::Breakpoint},
                              Last.What.What))
    goOn(Last.Address, Last.What, File.hasFacts());
  return Address;
}

void Sweeper::drain() {
  while (!Work.empty()) {
    auto [Address, IsCertain] = Work.back();
    Work.pop_back();
    follow(Address, IsCertain);
  }
  // From the start, so that the order in which callees return does not count.
  if (Within.TriesAll == Bounds::IfItJumpsIndirectly && Out.JumpsIndirectly) {
    Within.TriesAll = Bounds::Always;
    Out = {Out.Entry, Out.Extent, Out.Compiled, Out.Returns};
    Endings.clear();
    start();
  }
}

void Sweeper::start() {
  IsCovered = BitVector(Out.Extent.End - Out.Extent.Begin);
  Out.StartsInstruction = Out.GoesOn = IsCovered;
  seed();
  Work.emplace_back(Out.Entry, true);
  bool TriesAll = Within.TriesAll == Bounds::Always;
  drain();
  for (int Offset = TriesAll ? IsCovered.find_first_unset() : -1;
       Offset >= 0;) {
    uint64_t End = follow(Out.Extent.Begin + Offset, false) - Out.Extent.Begin;
    drain();
    End = std::max<uint64_t>(End, Offset + 1);
    Offset = End < IsCovered.size()
                 ? IsCovered.find_first_unset_in(End, IsCovered.size())
                 : -1;
  }
}

void Sweeper::resume(uint64_t Call) {
  if (!Call)
    return markReturning();
  goOn(Call, File.decode(Call, nullptr), File.hasFacts());
  drain();
}

void Sweeper::addUnwindXrefs(Range Starts) {
  for (const UnwindEntry &Unwind : File.symbolMap().unwindEntriesIn(Starts)) {
    for (const LandingPad &Pad : readLandingPads(File.image(), Unwind))
      Out.Xrefs.push_back({Xref::Nowhere, Pad.Address, Xref::Pad});
    for (uint64_t Used : {Unwind.Personality, Unwind.Handlers})
      if (Used)
        Out.Xrefs.push_back({Xref::Nowhere, Used, Xref::Unwind});
  }
}

static uint64_t tableEntry(const Module &File, uint64_t Table, uint64_t At) {
  Bytes Entry = File.object().readOnly(At);
  return Entry.size() < 4
             ? 0
             : Table + int32_t(support::endian::read32le(Entry.data()));
}

/// The code that its first entry leads to takes its address.
bool Sweeper::startsAnotherTable(uint64_t Address) {
  auto [Extent, IsDescribed] =
      File.symbolMap().extentAround(tableEntry(File, Address, Address));
  return IsDescribed &&
         binary_search(File.linearSweepOf(Extent).Addresses, Address);
}

/// A case may lie in a cold part to which nothing else leads. Nothing marks the
/// table's end.
void Sweeper::readJumpTable(uint64_t From, uint64_t Table) {
  if (!Out.JumpsIndirectly || Table % 4 || File.isCode(Table))
    return;
  for (uint64_t At = Table; File.object().readOnly(At).size() >= 4; At += 4) {
    uint64_t To = tableEntry(File, Table, At);
    if (Out.Extent.contains(To))
      continue;
    if (!File.isCode(To) || (At != Table && startsAnotherTable(At)))
      return;
    auto [Extent, IsDescribed] = File.symbolMap().extentAround(To);
    // Nor is the PLT a cold part.
    if (IsDescribed &&
        (File.isPlt(Extent) ||
         !File.linearSweepOf(Extent).StartsInstruction.test(To - Extent.Begin)))
      return;
    Out.Xrefs.push_back({From, To, Xref::Address});
  }
}

void Sweeper::finish() {
  conclude();
  auto Key = [](const Xref &L) { return std::tie(L.From, L.To, L.What); };
  sort(Out.Xrefs, [&](auto &A, auto &B) { return Key(A) < Key(B); });
  Out.Xrefs.erase(
      unique(Out.Xrefs, [&](auto &A, auto &B) { return Key(A) == Key(B); }),
      Out.Xrefs.end());
  Out.Xrefs.shrink_to_fit();
  sort(Out.Sites);
}

} // namespace sysweir
