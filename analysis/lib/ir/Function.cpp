// SPDX-License-Identifier: MIT

#include "ir/Function.h"

using namespace llvm;

namespace sysweir {

bool Evaluation::reaches(uint64_t At) const {
  std::optional<uint32_t> Number = Of->blockAt(At);
  return !Number || runs(*Number);
}

const Choices *Evaluation::valueAt(uint64_t At, Reg R) const {
  auto Found = AtTransfer.find(At);
  if (Found == AtTransfer.end() || R == StackedReturnAddress)
    return nullptr;
  return Found->second[std::min(R, StackedReturnAddress)];
}

const std::vector<uint64_t> *Evaluation::constantsAt(uint64_t At, Reg R) const {
  const Choices *Set = valueAt(At, R);
  return Set && !Set->Registers && !Set->IsData &&
                 none_of(Set->Constants,
                         [&](uint64_t C) { return isNear(Of->Base, C); })
             ? &Set->Constants
             : nullptr;
}

Passed Evaluation::argumentsAt(uint64_t At) const {
  Passed Arguments;
  for (Reg R : registersIn(Of->ABI.ArgumentRegisters))
    if (const std::vector<uint64_t> *Constants = constantsAt(At, R))
      Arguments[R] = *Constants;
  return Arguments;
}

std::optional<uint64_t> Evaluation::addressAt(uint64_t At, Reg R) const {
  auto Found = Addresses.find({At, R});
  return Found == Addresses.end() ? std::nullopt : std::optional(Found->second);
}

ArrayRef<Statement> Function::statementsOf(const Block &B) const {
  return ArrayRef(Statements).slice(B.First, B.Count);
}

std::optional<uint32_t> Function::blockAt(uint64_t At) const {
  if (auto Edge = EdgeBlocks.find(At); Edge != EdgeBlocks.end())
    return Edge->second;
  ArrayRef<Statement> Own =
      itemsIn(Statements, {At, At + 1}, &Statement::Address);
  return Own.empty() ? std::nullopt : std::optional(Own[0].Block);
}

bool Function::isCase(uint64_t At) const {
  return any_of(make_second_range(TableTargets),
                [&](const std::set<uint64_t> &Some) { return Some.count(At); });
}

ArrayRef<Operation> Function::steps() const {
  std::call_once(HasSteps, [&] {
    for (Statement &Each : Statements) {
      Each.First = Steps.size();
      append_range(Steps, effectsOf(Each));
      Each.Count = Steps.size() - Each.First;
    }
    Steps.shrink_to_fit();
  });
  return Steps;
}

ArrayRef<Operation> Function::stepsOf(const Statement &S) const {
  ArrayRef<Operation> All = steps();
  return All.slice(S.First, S.Count);
}

ArrayRef<Operation> Function::stepsOf(const Block &B) const {
  ArrayRef<Statement> Own = statementsOf(B);
  return {stepsOf(Own.front()).begin(), stepsOf(Own.back()).end()};
}

void Function::forEachInstruction(const Block &B, Consumer Use) const {
  ArrayRef<Operation> All = steps();
  for (const Statement &S : statementsOf(B))
    Use(All.slice(S.First, S.Count), S.Relocation);
}

bool Function::mayGo(const Block &From, uint32_t Next,
                     const MachineState &S) const {
  const Value &Decided = S.Registers[Outcome];
  if (Decided == Value() || !isSpecialisable())
    return true;
  if (From.IsBranch)
    return !Decided.isConstants() ||
           any_of(Decided.Set->Constants, [&](uint64_t IsTaken) {
             return From.Successors[IsTaken] == Next;
           });

  // A jump, which must be seen to choose among its own successors.
  SmallVector<uint64_t> Targets;
  if (Decided.What == Value::Table && !Decided.Stride)
    Targets = {Decided.Offset + Base};
  else if (Decided.isConstants() && !Decided.Set->IsData)
    append_range(Targets, Decided.Set->Constants);
  return From.What == Block::Call || Targets.empty() ||
         any_of(Targets, [&](uint64_t To) {
           auto IsChosen = [&](uint32_t Number) {
             return Blocks[Number].Code.Begin == To - Base;
           };
           return IsChosen(Next) || none_of(From.Successors, IsChosen);
         });
}

std::optional<Equality> Function::learnedOnWay(const Block &From, uint32_t Next,
                                               const MachineState &) const {
  if (!From.IsBranch || From.Successors[0] == From.Successors[1])
    return std::nullopt;
  return equalityOnBranch(stepsOf(From), Next == From.Successors[1], ABI);
}

ValueDomain &Function::domain() {
  if (!Domain)
    Domain = std::make_unique<ValueDomain>();
  return *Domain;
}

std::vector<std::optional<MachineState>>
Function::solve(const Passed &Arguments) {
  Interpreter Runner(*this, domain());
  MachineState Entry = Runner.entryState();
  Entry.Slots.push_back({ABI.StackedArgumentOffset, 8, false,
                         ValueDomain::entryRegister(StackedArgument)});
  for (const auto &[R, Constants] : Arguments)
    Entry.Registers[R] = Domain->known({Constants});
  return Runner.solve(Interpreter::Paths::All, Entry);
}

Evaluation Function::evaluate(const Passed &Arguments) {
  std::lock_guard Guard(Lock);
  Evaluation Result;
  Result.Of = this;
  if (isPatched())
    return Result;
  std::vector<std::optional<MachineState>> States = solve(Arguments);
  for (auto [Number, B, S] : enumerate(Blocks, States)) {
    if (!S)
      Result.DeadBlocks.push_back(Number);
    if (!S || (B.What == Block::Plain && B.Successors.size() < 2))
      continue;
    Interpreter(*this, *Domain).execute(B, *S);
    for (uint32_t Next : B.Successors)
      if (!mayGo(B, Next, *S))
        Result.DeadEdges.emplace_back(Number, Next);
    if (B.What == Block::Plain || B.What == Block::Return)
      continue;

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
    for (Reg R : ABI.Arguments)
      if (const Value &V = S->Registers[R]; V.What == Value::Table && !V.Stride)
        Result.Addresses[{B.Last, R}] = V.Offset;
  }
  sort(Result.DeadEdges);
  return Result;
}

const Evaluation &Function::under(const Passed &Arguments) {
  std::lock_guard Guard(Lock);
  auto [Entry, IsNew] = Known.try_emplace(Arguments);
  if (IsNew)
    Entry->second = evaluate(Arguments);
  return Entry->second;
}

const Choices *Function::fieldAtCallAfter(uint64_t At, Reg Pointer,
                                          int64_t Offset) {
  std::lock_guard Guard(Lock);
  std::optional<uint32_t> Number = blockAt(At);
  std::optional<MachineState> S = Number ? solve({})[*Number] : std::nullopt;
  if (!S || Blocks[*Number].What != Block::Call)
    return nullptr;
  Interpreter(*this, *Domain).execute(Blocks[*Number], *S);
  const Value &Address = S->Registers[Pointer];
  const MachineState::Slot *Field = S->slotAt(Address.Offset + Offset);
  return Address.What == Value::Frame && Field &&
                 Field->Held.What == Value::Known
             ? Field->Held.Set
             : nullptr;
}

void Function::forEachStep(uint32_t Number, StepVisitor Visit) {
  std::lock_guard Guard(Lock);
  if (ForAnyCaller.empty())
    ForAnyCaller = solve({});
  std::optional<MachineState> State = ForAnyCaller[Number];
  Interpreter Runner(*this, *Domain);
  for (const Statement &S : statementsOf(Blocks[Number])) {
    for (const Operation &Step : State ? stepsOf(S) : std::nullopt) {
      Visit(S.Address, Step, *State);
      Runner.execute(Step, S.Relocation, *State);
    }
  }
}

} // namespace sysweir
