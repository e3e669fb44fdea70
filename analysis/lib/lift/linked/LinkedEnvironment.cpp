// SPDX-License-Identifier: MIT

#include "lift/linked/LinkedEnvironment.h"
#include "runtime/Musl.h"
#include "target/CfiInstructions.h"

using namespace llvm;

namespace sysweir {

Effects LinkedEnvironment::withHiddenWrites(const Block &B, uint64_t Address,
                                            Effects Own) const {
  const CallingConvention &ABI = convention();
  auto Forget = [&](Effects::iterator Before, uint64_t Registers) {
    Effects Steps = {{Operation::Forget, Flags}};
    for (Reg R : registersIn(Registers & ~regBit(ABI.StackPointer) &
                             ~regBit(ABI.FramePointer)))
      Steps.push_back({Operation::Forget, R});
    Own.insert(Before, Steps.begin(), Steps.end());
  };

  const CompiledCode *Compiled = Map.compiledAt(Address);
  if (B.MeetsHandlers && !(Compiled && Compiled->covers(Address)) &&
      !cfi::isInstrumentation(cfi::wordAt(Map.image(), Address))) {
    bool Accesses = any_of(Own, [](const Operation &Step) {
      return Step.What >= Operation::Load;
    });
    Instruction::Kind What = Machine.decode(Address).What;
    auto Inline = Compiled ? Compiled->assemblyAt(Address) : std::nullopt;
    if (What == Instruction::Branch ||
        (!(B.isCall() && Address == B.Last) && What != Instruction::Return &&
         (Accesses || Machine.movesUnseen(Address))))
      // Inline assembly has promised the compiler to keep all but its outputs.
      Forget(Own.end(),
             Machine.registersByDwarf(Inline ? Inline->Outputs : UINT32_MAX) &
                 ~regBit(ABI.ReturnAddress));
  }
  if (uint32_t Outputs = Compiled ? Compiled->outputsBefore(Address) : 0)
    Forget(Own.begin(), Machine.registersByDwarf(Outputs));
  return Own;
}

void LinkedEnvironment::forEachInstruction(const Block &B, Consumer Use) const {
  for (uint64_t Address = B.Code.Begin; Address < B.Code.End;) {
    uint64_t Next = Address + Machine.decode(Address).Size;
    ArrayRef<Layout::Reference> Relocations = Map.referencesIn({Address, Next});
    Use(withHiddenWrites(B, Address, Machine.effects(Address)),
        Relocations.size() == 1 ? Relocations.data() : nullptr);
    Address = Next;
  }
}

static Value readTable(ValueDomain &Domain, const CodeMap &Map,
                       const Value &Address, unsigned Size) {
  constexpr uint64_t RelocationSize = 8;
  const Range &Extent = *Address.Extent;
  Bytes Data = Map.constant(Extent);
  auto First = static_cast<int64_t>(Address.Offset - Extent.Begin);
  if (Address.Stride)
    First = mod(First, Address.Stride);
  if (First < 0 || Data.size() / std::max(Address.Stride, 1U) >
                       (Address.Stride ? 8 * MaxConstants : Data.size()))
    return {};

  Choices Entries;
  for (uint64_t At = First; At + Size <= Data.size();
       At += Address.Stride ? Address.Stride : Data.size()) {
    // The loader may write a pointer there.
    for (const Layout::Reference &R :
         Map.referencesIn({Extent.Begin + At - (RelocationSize - 1),
                           Extent.Begin + At + Size}))
      if (R.Place >= Extent.Begin && R.What != Layout::Reference::Inexact)
        return {};
    std::memcpy(&Entries.Constants.emplace_back(), &Data[At], Size);
  }
  return Entries.Constants.empty() ? Value() : Domain.known(std::move(Entries));
}

Value LinkedEnvironment::read(ValueDomain &Domain, const Value &Address,
                              unsigned Size) const {
  return Address.What == Value::Table ? readTable(Domain, Map, Address, Size)
                                      : Value();
}

std::optional<FunctionFacts::Slot>
LinkedEnvironment::privateSlotAt(const Function &F, int64_t Offset) const {
  return F.Compiled ? F.Compiled->privateSlotAt(Offset) : std::nullopt;
}

bool LinkedEnvironment::returnsTwice(const Block &B) const {
  return B.Callee && musl::is(musl::ReturnsTwice, Map, B.Callee->Entry);
}

/// Only of a register that is unknown: a wrapper that compares its argument
/// with a number does not make that call for every caller.
std::optional<Equality>
LinkedEnvironment::learnedOnWay(const Block &From, uint32_t Next,
                                const MachineState &S) const {
  const CompiledCode *Compiled = Map.compiledAt(From.Last);
  if (!From.branches() || !Compiled || !Compiled->covers(From.Last) ||
      Compiled->jumpAt(From.Last))
    return std::nullopt;
  Effects Steps;
  for (uint64_t At = From.Code.Begin; At < From.Code.End;
       At += Machine.decode(At).Size)
    append_range(Steps,
                 withHiddenWrites(From, At, Machine.effectsOnControl(At)));
  std::optional<Equality> Found = equalityOnBranch(
      Steps, /*IsTaken=*/Next == From.Successors[0], convention());
  return Found && S.Registers[Found->first].What == Value::Unknown
             ? Found
             : std::nullopt;
}

} // namespace sysweir
