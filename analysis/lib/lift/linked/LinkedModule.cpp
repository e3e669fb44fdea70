// SPDX-License-Identifier: MIT
//
// Symbols bound a routine, and relocations give the addresses that it takes.
// Each address that is entered has a routine of its own, so hand-written ones
// may share code.

#include "lift/linked/LinkedModule.h"
#include "lift/Sweeper.h"
#include "runtime/Unwinder.h"

using namespace llvm;

namespace sysweir {
namespace {

class LinkedSweeper final : public Sweeper {
public:
  using Sweeper::Sweeper;

private:
  void seed() override;
  void visit(const Decoded &D) override;
  void conclude() override;
};

void LinkedSweeper::seed() {
  Out.Compiled = File.facts().compiledAt(Out.Entry);
  if (Out.Compiled && Out.Compiled->Extent.Begin != Out.Entry)
    Out.Compiled = nullptr;
  addUnwindXrefs(Out.Extent);
  for (const Xref &L : std::vector(Out.Xrefs))
    if (L.What == Xref::Pad)
      lead(Xref::Nowhere, L.To, Xref::Label);
  // Without a size, what lies behind such an address may be another function.
  for (uint64_t To : static_cast<LinkedModule &>(File).targetsIn(Out.Extent))
    if (Within.IsDescribed && !File.startsFunction(To) && !Out.hasFactsAt(To) &&
        !(Out.Compiled && Out.Compiled->isJumpTarget(To)))
      lead(Xref::Nowhere, To, Xref::Label);
}

void LinkedSweeper::visit(const Decoded &D) {
  const Instruction &I = D.What;
  if (is_contained({Instruction::Jump, Instruction::Branch, Instruction::Call},
                   I.What))
    return;
  const CodeMap &Map = File.facts();
  ArrayRef<Layout::Reference> Relocated =
      Map.referencesIn({D.Address, D.Address + I.Size});
  for (const Layout::Reference &R : Relocated)
    if (R.What != Layout::Reference::TlsCall)
      Out.Xrefs.push_back(
          {D.Address, uint64_t(&R - Map.references().data()), Xref::Relocated});
  // The assembler resolves a reference within one section by itself.
  if (!Relocated.empty() || !File.isCode(I.Target))
    return;
  Out.Xrefs.push_back({D.Address, I.Target, Xref::Address});
  if (Within.IsDescribed && I.Target != Out.Extent.Begin &&
      !Out.hasFactsAt(D.Address))
    lead(Xref::Nowhere, I.Target, Xref::Label);
}

void LinkedSweeper::conclude() {
  for (const Xref &L : std::vector(Out.Xrefs))
    if (L.What == Xref::Relocated && !Out.hasFactsAt(L.From))
      readJumpTable(L.From, File.facts().references()[L.To].Target);
}

} // namespace

void LinkedModule::assume(Habits Found) {
  Known = Found;
  EveryCallReturns = Found.SwitchesStacks;
  Functions.clear();
  Routines.clear();
  Unsaved.clear();
}

ArrayRef<uint64_t> LinkedModule::targetsIn(Range Code) {
  if (!Targets) {
    Targets.emplace();
    for (const Layout::Reference &R : Map->references())
      if (R.What != Layout::Reference::Inexact && isCode(R.Target))
        Targets->push_back(R.Target);
    sort(*Targets);
  }
  return ArrayRef(*Targets)
      .drop_front(upper_bound(*Targets, Code.Begin) - Targets->begin())
      .take_while([&](uint64_t To) { return To < Code.End; });
}

Instruction LinkedModule::decode(uint64_t Address, AddressHints *) const {
  Instruction I = Machine->decode(Address);
  bool IsCall = I.What == Instruction::Call;
  if ((IsCall || I.What == Instruction::Jump) && !isCode(I.Target) &&
      !Map->chunksIn({I.Target, I.Target + 1}).empty()) {
    // Into a buffer that the program fills with code.
    I.What = IsCall ? Instruction::IndirectCall : Instruction::IndirectJump;
  } else if (IsCall &&
             (!isCode(I.Target) ||
              (I.Target == Address + I.Size && !startsFunction(I.Target) &&
               Machine->convention().ReturnAddress != StackedReturnAddress))) {
    // What the linker leaves of a call to a weak function that is absent.
    I = {Instruction::Plain, I.Size};
  }
  return I;
}

Routine &LinkedModule::find(uint64_t Address) {
  if (auto Found = Routines.find(Address); Found != Routines.end())
    return *Found->second;
  Bounds Within = {Map->extentAround(Address), Bounds::IfItJumpsIndirectly,
                   bool(Map->sizedFunctionAt(Address))};
  const CompiledCode *Compiled = Map->compiledAt(Address);
  if (unwinder::isOpaque(*this, Address))
    Within.Extent = {Address, Address};
  else if (!Within.Extent.contains(Address))
    // The linker's padding, as a rule.
    Within.Extent = {Address, Address + Machine->decode(Address).Size};
  else if (!Within.IsDescribed)
    Within.IsWindow = true;
  Within.Extent.End =
      std::min(Within.Extent.End, Address + image().code(Address).size());
  Within.Extent.Begin =
      std::max(Within.Extent.Begin,
               std::min(Address, Object->sectionAround(Address).Begin));
  // Nothing leads to some assembly but arithmetic on a signal's program
  // counter.
  if (Known.HandlersStep && Address == Within.Extent.Begin &&
      !(Compiled && Compiled->facts().InlineAssembly.empty()))
    Within.TriesAll = Bounds::Always;
  return begin(Routines, Address, Within);
}

std::unique_ptr<Sweeper> LinkedModule::makeSweeper(Routine &Out,
                                                   Bounds Within) {
  return std::make_unique<LinkedSweeper>(*this, Out, Within);
}

} // namespace sysweir
