// SPDX-License-Identifier: MIT

#include "lift/stock/StockModule.h"
#include "lift/stock/LazyFunction.h"
#include "runtime/Libc.h"

using namespace llvm;

namespace sysweir {

StockModule::StockModule() = default;
StockModule::~StockModule() = default;

bool StockModule::mayReturn(uint64_t Address) {
  std::lock_guard Guard(Lock);
  if (!Object->isMapped(Address))
    return true;
  auto [Known, IsNew] = Returning.try_emplace(Address, true);
  if (!IsNew)
    return Known->second;
  if (!isCode(Address) || slotOfStub(Address))
    return Known->second = !libc::neverReturns(nameOfCallee(Address));
  auto [Extent, IsDescribed] = Symbols->extentAround(Address);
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

const LinearSweep &StockModule::linearSweepOf(Range Extent) {
  std::lock_guard Guard(Lock);
  std::unique_ptr<LinearSweep> &Known = LinearSweeps[Extent.Begin];
  if (Known)
    return *Known;
  Known = std::make_unique<LinearSweep>();
  Known->StartsInstruction.resize(Extent.End - Extent.Begin);
  for (uint64_t At = Extent.Begin; At < Extent.End;) {
    Instruction I = Machine->decode(At);
    Known->StartsInstruction.set(At - Extent.Begin);
    if (I.What == Instruction::Plain && I.Target)
      Known->Addresses.push_back(I.Target);
    At += std::max<uint8_t>(I.Size, 1);
  }
  sort(Known->Addresses);
  return *Known;
}

void StockModule::findCallTargets() {
  std::vector<uint64_t> &Found = CallTargets.emplace();
  std::vector<std::pair<uint64_t, uint64_t>> Jumps;
  uint8_t Step = Machine->convention().InstructionAlignment;
  for (uint64_t Start : Object->image().codeStarts()) {
    Range Code = {Start, Start + Object->image().code(Start).size()};
    while (Code.Begin < Code.End) {
      auto [Extent, IsDescribed] = Symbols->extentAround(Code.Begin);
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
  for (const NamedRange &F : Symbols->functions())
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
Range StockModule::extentOfUndescribed(uint64_t Address) {
  if (!CallTargets)
    findCallTargets();
  Range Extent = Symbols->extentAround(Address).first,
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

const Routine &StockModule::routineAt(uint64_t Address) {
  std::lock_guard Guard(Lock);
  auto Swept = [&](uint64_t Entry, Bounds Within) -> const Routine & {
    std::unique_ptr<Routine> &Known = Routines[Entry];
    if (Known)
      return *Known;
    Known = std::make_unique<Routine>(sweep(*this, Entry, Within));
    if (Known->JumpsIndirectly && Within.TriesAll == Bounds::Never)
      Known->Xrefs.push_back({Xref::Nowhere, Entry, Xref::IntoWindow});
    return *Known;
  };
  auto [Extent, IsDescribed] = Symbols->extentAround(Address);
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

const Routine &StockModule::windowAt(uint64_t Address) {
  constexpr uint64_t Size = 8 << 10;
  std::lock_guard Guard(Lock);
  auto [Whole, IsDescribed] = Symbols->extentAround(Address);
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
      Known->Xrefs.push_back({Xref::Nowhere, Other, Xref::IntoWindow});
  return *Known;
}

LazyFunction &StockModule::functionOf(const Routine &Body,
                                      const SideEntries &Entries) {
  std::lock_guard Guard(Lock);
  std::unique_ptr<LazyFunction> &Known = Functions[{&Body, Entries}];
  if (!Known)
    Known = std::make_unique<LazyFunction>(*this, Body, Entries);
  return *Known;
}

} // namespace sysweir
