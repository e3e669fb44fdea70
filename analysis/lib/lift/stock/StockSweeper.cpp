// SPDX-License-Identifier: MIT
//
// Without relocations, the addresses that a routine takes are read from its
// instructions.

#include "lift/Sweeper.h"
#include "lift/stock/StockModule.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace sysweir {
namespace {

class StockSweeper final : public Sweeper {
public:
  using Sweeper::Sweeper;

private:
  void seed() override { addUnwindXrefs({Out.Entry, Out.Entry + 1}); }
  void visit(const Decoded &D) override;
  void conclude() override;
  void mention(uint64_t From, const AddressHint &C);
  void pairWithPages();

  const ElfObject &Object = File.object();
  std::vector<std::pair<uint64_t, AddressHint>> PageHints;
};

void StockSweeper::mention(uint64_t From, const AddressHint &C) {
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

void StockSweeper::visit(const Decoded &D) {
  bool IsX86 = Object.image().arch() == Arch::X86_64;
  if (IsX86 && (isInVsyscallPage(D.What.Target) ||
                any_of(D.Found, [](const AddressHint &C) {
                  return isInVsyscallPage(C.Value);
                })))
    Out.VsyscallSite = D.Address;
  if (D.What.What == Instruction::ForeignSyscall && !Out.ForeignSite &&
      toStringRef(Object.contents(D.Address)).starts_with("\xcd\x80"))
    Out.ForeignSite = D.Address;
  for (const AddressHint &C :
       slotCalledBy(D) ? ArrayRef<AddressHint>() : ArrayRef(D.Found)) {
    if (C.Base == NoReg)
      mention(D.Address, C);
    else
      PageHints.emplace_back(D.Address, C);
  }
}

/// AArch64 forms an address in two instructions that may lie far apart, so an
/// offset is paired with every page that its register ever holds.
void StockSweeper::pairWithPages() {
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
      // No program points into the PLT, but at a stub.
      if (Object.section(".plt").contains(To) && !File.slotOfStub(To))
        continue;
      if (!File.isCode(To) ||
          (To % Machine.convention().InstructionAlignment == 0 &&
           (!IsDescribed || Extent == Out.Extent || To == Extent.Begin ||
            File.slotOfStub(To) || !File.symbolMap().namesAt(To).empty())))
        mention(From, {C.What, To, NoReg, C.Size});
    }
  }
}

void StockSweeper::conclude() {
  pairWithPages();
  for (size_t I = 0, Count = Out.Xrefs.size(); I < Count; ++I)
    if (Xref L = Out.Xrefs[I]; L.What == Xref::Address)
      readJumpTable(L.From, L.To);
  if (Out.JumpsIndirectly && Within.TriesAll == Bounds::Never)
    Out.Xrefs.push_back({Xref::Nowhere, Out.Entry, Xref::IntoWindow});
}

} // namespace

std::unique_ptr<Sweeper> StockModule::makeSweeper(Routine &Out, Bounds Within) {
  return std::make_unique<StockSweeper>(*this, Out, Within);
}

} // namespace sysweir
