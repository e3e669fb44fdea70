// SPDX-License-Identifier: MIT

#include "lift/stock/StockModule.h"

using namespace llvm;

namespace sysweir {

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

Routine &StockModule::find(uint64_t Address) {
  auto [Extent, IsDescribed] = Symbols->extentAround(Address);
  if (IsDescribed) {
    Routine &Whole =
        begin(Routines, Extent.Begin, {Extent, Bounds::Always, true});
    return Whole.hasInstructionAt(Address)
               ? Whole
               : begin(Routines, Address, {Extent, Bounds::Never});
  }

  // Code with few calls, such as Haskell's, is entered at a million places,
  // which must not each sweep all that is around them.
  constexpr uint64_t Short = 1 << 10, Long = 64 << 10;
  Extent = extentOfUndescribed(Address);
  uint64_t Size = Extent.End - Extent.Begin;
  if (Size <= (Address == Extent.Begin ? Long : Short))
    return begin(Routines, Address, {Extent, Bounds::IfItJumpsIndirectly});
  return begin(Routines, Address,
               {{Address, std::min(Address + Short, Extent.End)},
                Bounds::Never,
                /*IsDescribed=*/false,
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
  if (auto Known = Windows.find(Begin); Known != Windows.end())
    return *Known->second;
  Routine &New = begin(Windows, Begin,
                       {{Begin, End}, Bounds::Always, false, End != Whole.End});
  settle();
  New.ForeignSite = 0;
  for (uint64_t Other : {Begin - 1, End})
    if (Whole.contains(Other))
      New.Xrefs.push_back({Xref::Nowhere, Other, Xref::IntoWindow});
  return New;
}

} // namespace sysweir
