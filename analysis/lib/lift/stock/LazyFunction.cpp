// SPDX-License-Identifier: MIT
//
// An address is a constant here, counted from Module::base(). A branch whose
// operands are constants goes one way only.

#include "lift/stock/LazyFunction.h"
#include "runtime/Go.h"
#include "runtime/Libc.h"

using namespace llvm;

namespace sysweir {

bool Evaluation::reaches(uint64_t At) const {
  auto After =
      partition_point(Unreached, [&](Range R) { return R.Begin <= At; });
  return After == Unreached.begin() || !After[-1].contains(At);
}

const Choices *Evaluation::valueAt(uint64_t At, Reg R) const {
  auto Found = AtTransfer.find(At);
  if (Found == AtTransfer.end() || R == StackedReturnAddress)
    return nullptr;
  return Found->second[std::min(R, StackedReturnAddress)];
}

LazyFunction::LazyFunction(StockModule &File, const Routine &Body,
                           const SideEntries &Entries)
    : File(File), Body(Body), IsGo(File.symbolMap().isGo(Body.Entry)),
      ABI(File.machine().convention()) {
  if (IsGo)
    ABI = go::convention(ABI, File.object().image().arch());
  for (unsigned Offset : Body.StartsInstruction.set_bits()) {
    uint64_t Address = Body.Extent.Begin + Offset;
    Effects Own = File.machine().effectsOnControl(Address);
    Statements.push_back({Address, File.machine().decode(Address),
                          uint32_t(Steps.size()), uint32_t(Own.size())});
    append_range(Steps, Own);
  }
  Steps.shrink_to_fit();
  HasPrivateFrame = !frameLeaks();
  findBlocks(Entries);
  HasPrivateArguments = IsGo && !argumentsLeak();
}

/// The instruction that points it at the frame, or zero if none does. None if
/// it also serves for something else.
std::optional<uint64_t> LazyFunction::findFramePointer() const {
  uint64_t SetAt = 0;
  bool IsReused = false;
  for (const Statement &S : Statements) {
    ArrayRef<Operation> Own = stepsOf(S);
    if (none_of(Own, [&](const Operation &Step) {
          return Step.To == ABI.FramePointer;
        }))
      continue;
    bool Loads = any_of(Own, [](const Operation &Step) {
      return Step.What == Operation::Load;
    });
    bool UsesStack = any_of(Own, [&](const Operation &Step) {
      return Step.A.Register == ABI.StackPointer ||
             Step.B.Register == ABI.StackPointer;
    });
    // Go's epilogue on AArch64 sets it from the stack pointer again.
    IsReused |= !UsesStack || (!Loads && SetAt && !IsGo);
    if (UsesStack && !Loads && !SetAt)
      SetAt = S.Address;
  }
  return SetAt && IsReused ? std::nullopt : std::optional(SetAt);
}

/// Go keeps a parameter in its caller's frame even if its address is taken.
bool LazyFunction::argumentsLeak() {
  bool Leaks = false;
  for (uint32_t Number = 0; Number < Graph.Blocks.size(); ++Number)
    forEachStep(Number, [&](uint64_t, const Operation &Step, const Value &A) {
      Leaks |= Step.What == Operation::Copy && Step.To < StackedReturnAddress &&
               Step.To != ABI.StackPointer && Step.To != ABI.FramePointer &&
               A.What == Value::Frame && A.Offset >= ABI.StackedArgumentOffset;
    });
  ForAnyCaller.clear();
  return Leaks;
}

bool LazyFunction::frameLeaks() const {
  if (any_of(Body.Xrefs, [&](const Xref &L) {
        StringRef Name = L.What == Xref::Call || L.What == Xref::CallThroughSlot
                             ? File.nameOfCallee(L.To)
                             : "";
        return libc::returnsTwice(Name);
      }))
    return true;

  std::optional<uint64_t> SetAt = findFramePointer();
  if (!SetAt)
    return true;
  uint64_t Bases =
      regBit(ABI.StackPointer) | (*SetAt ? regBit(ABI.FramePointer) : 0);
  for (const Statement &S : Statements) {
    // On x86-64 such an instruction has the frame only in its memory operand.
    if (ABI.ReturnAddress != StackedReturnAddress &&
        (File.machine().hiddenInputs(S.Address) & Bases))
      return true;
    uint64_t OnStack = Bases;
    auto Is = [&](Operand O) {
      return O.Register != NoReg && (OnStack & regBit(O.Register));
    };
    for (const Operation &Step : stepsOf(S)) {
      if (Step.To == NoReg) {
        bool SavesCallers = Step.B.Register == ABI.FramePointer && Is(Step.A) &&
                            S.Address < *SetAt;
        if (Is(Step.B) && !SavesCallers)
          return true;
      } else if (Step.What == Operation::Load || !(Is(Step.A) || Is(Step.B))) {
        OnStack &= ~regBit(Step.To) | Bases;
      } else if (Step.To > StackedReturnAddress || (Bases & regBit(Step.To))) {
        OnStack |= regBit(Step.To);
      } else {
        return true;
      }
    }
  }
  return false;
}

std::optional<FunctionFacts::Slot>
LazyFunction::privateSlotAt(const Function &, int64_t Offset) const {
  // The most that one instruction without a model writes.
  constexpr int64_t Reach = 64;
  // Above is another frame; for a cold part, that of the rest of its function.
  // But Go's callers leave room there, for the callee to keep its arguments in.
  if (Offset < ABI.EntryStackOffset ? !HasPrivateFrame : !HasPrivateArguments)
    return std::nullopt;
  return FunctionFacts::Slot{Offset - (Reach - 1), Reach + 7};
}

ArrayRef<LazyFunction::Statement>
LazyFunction::statementsOf(const Block &B) const {
  return itemsIn(Statements, B.Code, &Statement::Address);
}

void LazyFunction::forEachInstruction(const Block &B, Consumer Use) const {
  for (const Statement &S : statementsOf(B))
    Use(stepsOf(S), nullptr);
}

bool LazyFunction::isGoConstant(uint64_t Address, unsigned Size) const {
  Bytes Data = File.object().contents(Address);
  if (!IsGo || Size != 8 || Data.size() < Size ||
      support::endian::read64le(Data.data()) !=
          syscallNumber(File.object().image().arch(), "fcntl"))
    return false;
  return go::keepsFcntlInVariable(File.describe(Body.Entry));
}

Value LazyFunction::read(ValueDomain &In, const Value &Address,
                         unsigned Size) const {
  if (!Address.isConstants() || Size > 8)
    return {};
  const ElfObject &Object = File.object();
  Choices Entries;
  for (uint64_t Where : Address.Set->Constants) {
    Where -= File.base();
    Bytes Data = isGoConstant(Where, Size) ? Object.contents(Where)
                                           : Object.readOnly(Where);
    if (Data.size() < Size ||
        any_of(Object.pointersIn({Where - 7, Where + Size}),
               [](const Pointer &P) { return P.What != Pointer::Guessed; }))
      return {};
    std::memcpy(&Entries.Constants.emplace_back(), Data.data(), Size);
  }
  return In.known(std::move(Entries));
}

bool LazyFunction::mayGo(const Block &From, uint32_t Next,
                         const MachineState &S) const {
  const Value &Decided = S.Registers[Outcome];
  // Go's callees return results in their caller's frame, unseen.
  if (IsGo || !Decided.isConstants())
    return true;
  if (From.What == Block::UnresolvedJump) {
    const auto Listed = TableTargets.find(From.Last);
    return any_of(Decided.Set->Constants, [&](uint64_t To) {
      To -= File.base();
      return To == Graph.Blocks[Next].Code.Begin || !Listed->second.count(To);
    });
  }
  return From.Successors.size() != 2 ||
         any_of(Decided.Set->Constants, [&](uint64_t IsTaken) {
           return From.Successors[IsTaken] == Next;
         });
}

std::optional<Equality> LazyFunction::learnedOnWay(const Block &From,
                                                   uint32_t Next,
                                                   const MachineState &) const {
  if (!From.branches())
    return std::nullopt;
  ArrayRef<Statement> Own = statementsOf(From);
  return equalityOnBranch(
      ArrayRef(Steps).slice(Own.front().First, Own.back().First +
                                                   Own.back().Count -
                                                   Own.front().First),
      /*IsTaken=*/Next == From.Successors[1], ABI);
}

std::vector<std::optional<MachineState>>
LazyFunction::solve(const Passed &Arguments) {
  Interpreter Machine(*this, Domain);
  MachineState Entry = Machine.entryState();
  Entry.Slots.push_back({ABI.StackedArgumentOffset, 8, false,
                         Domain.entryRegister(StackedArgument)});
  for (const auto &[R, Constants] : Arguments)
    Entry.Registers[R] = Domain.known({Constants});
  return Machine.solve(Graph, Interpreter::Paths::All, Entry);
}

const Evaluation &LazyFunction::under(const Passed &Arguments) {
  std::lock_guard Guard(Lock);
  auto [Entry, IsNew] = Known.try_emplace(Arguments);
  Evaluation &Result = Entry->second;
  if (!IsNew)
    return Result;

  Interpreter Machine(*this, Domain);
  std::vector<std::optional<MachineState>> Before = solve(Arguments);
  for (auto [B, S] : zip_equal(Graph.Blocks, Before)) {
    if (!S && B.Code.Begin != B.Code.End)
      Result.Unreached.push_back(B.Code);
    if (!S || B.What == Block::Plain || B.What == Block::Return)
      continue;
    Machine.execute(Graph, B, *S);
    const Value &Stack = S->Registers[ABI.StackPointer];
    const MachineState::Slot *Stacked =
        S->slotAt(Stack.Offset + ABI.StackedArgumentOffset -
                  (B.What == Block::Call ? 0 : ABI.EntryStackOffset));
    S->Registers[StackedReturnAddress] =
        Stack.What == Value::Frame && Stacked && Stacked->Size >= 4
            ? Stacked->Held
            : Value();
    for (auto [Set, V] : zip_first(Result.AtTransfer[B.Last], S->Registers))
      Set = V.What == Value::Known ? V.Set : nullptr;
  }
  // A jump that is not taken is no way out, though its instruction runs.
  for (auto [B, S] : zip_equal(Graph.Blocks, Before))
    if (!S && B.Code.Begin == B.Code.End &&
        none_of(Result.Unreached,
                [&, &B = B](Range R) { return R.contains(B.Last); }))
      Result.Unreached.push_back({B.Last, B.Last + 1});
  sort(Result.Unreached, [](Range A, Range B) { return A.Begin < B.Begin; });
  return Result;
}

const Choices *LazyFunction::fieldAtCallAfter(uint64_t At, Reg Pointer,
                                              int64_t Offset) {
  std::lock_guard Guard(Lock);
  std::vector<std::optional<MachineState>> Before = solve({});
  for (auto [B, S] : zip_equal(Graph.Blocks, Before)) {
    if (!S || B.What != Block::Call || !B.Code.contains(At))
      continue;
    Interpreter(*this, Domain).execute(Graph, B, *S);
    const Value &Address = S->Registers[Pointer];
    const MachineState::Slot *Field = S->slotAt(Address.Offset + Offset);
    if (Address.What == Value::Frame && Field &&
        Field->Held.What == Value::Known)
      return Field->Held.Set;
  }
  return nullptr;
}

void LazyFunction::forEachStep(uint32_t Number, StepVisitor Visit) {
  std::lock_guard Guard(Lock);
  if (ForAnyCaller.empty())
    ForAnyCaller = solve({});
  if (!ForAnyCaller[Number])
    return;
  Interpreter Machine(*this, Domain);
  MachineState State = *ForAnyCaller[Number];
  for (const Statement &S : statementsOf(Graph.Blocks[Number])) {
    for (const Operation &Step : stepsOf(S)) {
      Visit(S.Address, Step,
            Step.A.Register == NoReg ? Domain.constant(Step.A.Immediate)
                                     : State.Registers[Step.A.Register]);
      Machine.execute(Graph, Step, nullptr, State);
    }
  }
}

} // namespace sysweir
