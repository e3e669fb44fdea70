// SPDX-License-Identifier: MIT
//
// What may be assumed of a function in a link. The program may be loaded
// anywhere, so an address is never a constant here; it only serves to read a
// table.

#include "lift/CfgBuilder.h"
#include "lift/linked/LinkedModule.h"
#include "runtime/Libc.h"
#include "runtime/Musl.h"
#include "target/CfiInstructions.h"

using namespace llvm;

namespace sysweir {
namespace {

class LinkedFunction final : public Function {
public:
  LinkedFunction(const LinkedModule &File, const Routine &Body);

private:
  Effects effectsOf(Statement &S) const override;
  Value read(ValueDomain &In, const Value &Address,
             const Operation &Load) const override;
  std::optional<FunctionFacts::Slot>
  privateSlotAt(int64_t Offset) const override {
    return Body.Compiled ? Body.Compiled->privateSlotAt(Offset) : std::nullopt;
  }
  uint64_t calleeOf(const Block &B) const {
    const Instruction &I = statementsOf(B).back().What;
    return I.What == Instruction::Call ? I.Target : Xref::Nowhere;
  }
  bool returnsTwice(const Block &B) const override {
    return File.slotOfStub(calleeOf(B))
               ? libc::returnsTwice(File.nameOfCallee(calleeOf(B)))
               : musl::is(musl::ReturnsTwice, File, calleeOf(B));
  }
  uint64_t unsavedBy(const Block &B) const override {
    return File.Unsaved.lookup(calleeOf(B));
  }
  bool isSpecialisable() const override { return IsSpecialisable; }
  bool isPatched() const override { return Map.isPatched(Body.Entry); }
  bool mayGo(const Block &From, uint32_t Next,
             const MachineState &S) const override {
    return Function::mayGo(From, Next, S) || !Body.hasFactsAt(From.Last);
  }
  std::optional<Equality> learnedOnWay(const Block &From, uint32_t Next,
                                       const MachineState &S) const override;

  const LinkedModule &File;
  const CodeMap &Map;
  bool IsSpecialisable, MeetsHandlers;
};

LinkedFunction::LinkedFunction(const LinkedModule &File, const Routine &Body)
    : Function(Body, File.machine(), File.base()), File(File),
      Map(File.facts()),
      MeetsHandlers(File.habits().HandlersEdit &&
                    !musl::is(musl::ExpectsNoFault, File, Body.Entry)) {
  KnowsArrays = true;
  OpaqueBase = Base;
  JumpsAnywhere = Body.JumpsIndirectly;
  CfgBuilder Builder(File, *this);
  Builder.cut({}, JumpsAnywhere);
  Builder.labelOrphans();
  // A call in assembly may have a convention of its own, and where returns go
  // elsewhere so may the registers.
  IsSpecialisable = Body.Compiled && !File.habits().SwitchesStacks &&
                    none_of(Blocks, [&](const Block &B) {
                      return B.What == Block::Call && !Body.hasFactsAt(B.Last);
                    });
  if (IsSpecialisable && !JumpsAnywhere)
    Builder.connectPads();
}

/// Amid what assembly and signal handlers may do that no instruction shows.
Effects LinkedFunction::effectsOf(Statement &S) const {
  Effects Own = Machine.effectsOnControl(S.Address);
  if (auto All = Map.referencesIn({S.Address, S.Address + S.What.Size});
      All.size() == 1)
    S.Relocation = All.data();
  const CompiledCode *Compiled = Map.compiledAt(S.Address);
  for (Operation &Step : Own)
    Step.IsTrusted = Step.What == Operation::Load && Compiled &&
                     (Compiled->jumpAt(Blocks[S.Block].Last) ||
                      musl::is(musl::AnswersFromTable, File, Body.Entry));

  auto Forget = [&](Effects::iterator Before, uint64_t Registers) {
    Effects Lost = {{Operation::Forget, Flags}};
    for (Reg R : registersIn(Registers & ~regBit(ABI.StackPointer) &
                             ~regBit(ABI.FramePointer)))
      Lost.push_back({Operation::Forget, R});
    Own.insert(Before, Lost.begin(), Lost.end());
  };
  // A handler may change registers where assembly faults or waits.
  if (MeetsHandlers && !(Compiled && Compiled->covers(S.Address)) &&
      !cfi::isInstrumentation(cfi::wordAt(Map.image(), S.Address))) {
    bool Accesses = any_of(Own, [](const Operation &Step) {
      return Step.What >= Operation::Load;
    });
    auto Inline = Compiled ? Compiled->assemblyAt(S.Address) : std::nullopt;
    if (S.What.What == Instruction::Branch ||
        (!is_contained({Instruction::Call, Instruction::IndirectCall,
                        Instruction::Return},
                       S.What.What) &&
         (Accesses || Machine.movesUnseen(S.Address))))
      // Inline assembly has promised the compiler to keep all but its outputs.
      Forget(Own.end(),
             Machine.registersByDwarf(Inline ? Inline->Outputs : UINT32_MAX) &
                 ~regBit(ABI.ReturnAddress));
  }
  if (uint32_t Outputs = Compiled ? Compiled->outputsBefore(S.Address) : 0)
    Forget(Own.begin(), Machine.registersByDwarf(Outputs));
  return Own;
}

Value LinkedFunction::read(ValueDomain &In, const Value &Address,
                           const Operation &Load) const {
  constexpr uint64_t RelocationSize = 8;
  if (Address.What != Value::Table)
    return {};
  const Range &Extent = *Address.Extent;
  Bytes Data = Map.constant(Extent);
  auto First = static_cast<int64_t>(Address.Offset - Extent.Begin);
  if (Address.Stride)
    First = mod(First, Address.Stride);
  if (First < 0 || Data.size() / std::max(Address.Stride, 1U) >
                       (Address.Stride ? 8 * MaxConstants : Data.size()))
    return {};

  Choices Entries{{}, 0, !Load.IsTrusted || Address.Stride};
  for (uint64_t At = First; At + Load.Size <= Data.size();
       At += Address.Stride ? Address.Stride : Data.size()) {
    // The loader may write a pointer there.
    for (const Layout::Reference &R :
         Map.referencesIn({Extent.Begin + At - (RelocationSize - 1),
                           Extent.Begin + At + Load.Size}))
      if (R.Place >= Extent.Begin && R.What != Layout::Reference::Inexact)
        return {};
    std::memcpy(&Entries.Constants.emplace_back(), &Data[At], Load.Size);
  }
  return Entries.Constants.empty() ? Value() : In.known(std::move(Entries));
}

/// Only of a register that is unknown: a wrapper that compares its argument
/// with a number does not make that call for every caller.
std::optional<Equality>
LinkedFunction::learnedOnWay(const Block &From, uint32_t Next,
                             const MachineState &S) const {
  std::optional<Equality> Found = Function::learnedOnWay(From, Next, S);
  return Found && S.Registers[Found->first].What == Value::Unknown &&
                 Body.hasFactsAt(From.Last)
             ? Found
             : std::nullopt;
}

} // namespace

std::unique_ptr<Function> LinkedModule::makeFunction(const Routine &Body,
                                                     const SideEntries &) {
  return std::make_unique<LinkedFunction>(*this, Body);
}

} // namespace sysweir
