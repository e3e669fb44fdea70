// SPDX-License-Identifier: MIT
//
// A stack slot keeps its value across a call, or a store through a pointer,
// only if the compiler says that its address is never taken or if it holds a
// saved register. Any other slot is not even read once the function has taken
// an address in its frame. Callees are trusted to keep the calling convention,
// unless they are known to break it.

#include "ir/Interpreter.h"
#include "llvm/ADT/BitVector.h"

using namespace llvm;

namespace sysweir {

/// How often a loop may change a state before its growing sets are given up.
static constexpr unsigned TurnsBeforeWidening = 6;

const MachineState::Slot *MachineState::slotAt(int64_t Offset) const {
  const Slot *Found =
      find_if(Slots, [&](const Slot &S) { return S.Offset == Offset; });
  return Found == Slots.end() ? nullptr : Found;
}

std::optional<Equality> equalityOnBranch(ArrayRef<Operation> Steps,
                                         bool IsTaken,
                                         const CallingConvention &ABI) {
  std::optional<Equality> Compared;
  Reg Tested = NoReg;
  bool IsEqual = false;
  for (const Operation &Step : Steps) {
    Reg Left =
        Step.A.Register < StackedReturnAddress ? Step.A.Register : Tested;
    if (Step.What == Operation::Compare && Step.Size == 8 &&
        Step.B.Register == NoReg && Left != NoReg && Left != ABI.StackPointer)
      Compared = {Left, Step.B.Immediate};
    else if (Step.What == Operation::Compare || Step.To == Flags ||
             (Compared && Step.To == Compared->first))
      Compared.reset();
    else if (Step.What == Operation::Decide)
      IsEqual = uint16_t(IsTaken ? Step.B.Immediate : ~Step.B.Immediate) ==
                anyOf(Equal);
    Tested = Step.What == Operation::And &&
                     Step.A.Register == Step.B.Register &&
                     Step.A.Register < StackedReturnAddress
                 ? Step.A.Register
                 : NoReg;
  }
  return IsEqual ? Compared : std::nullopt;
}

/// The bytes, around a slot, that only a store aimed at them can change.
std::optional<FunctionFacts::Slot>
Interpreter::protectedArea(const MachineState::Slot &S) const {
  if (auto Private = Env.privateSlotAt(S.Offset))
    return Private;
  if (S.IsSaved)
    return FunctionFacts::Slot{S.Offset, S.Size};
  return std::nullopt;
}

void Interpreter::forgetExposedSlots(MachineState &S) const {
  erase_if(S.Slots, [&](const MachineState::Slot &Slot) {
    return !protectedArea(Slot);
  });
}

MachineState Interpreter::entryState() {
  MachineState S;
  for (Reg R = 0; R < StackedReturnAddress; ++R)
    S.Registers[R] = ValueDomain::entryRegister(R);
  S.Registers[ABI.StackPointer] = Value::frame(ABI.EntryStackOffset);
  S.Exposed = 0;
  if (ABI.ReturnAddress == StackedReturnAddress)
    S.Slots.push_back({ABI.EntryStackOffset, 8, true,
                       ValueDomain::entryRegister(StackedReturnAddress)});
  return S;
}

static uint8_t partOfFrameAt(const Value &Address) {
  if (!Address.isOnStack())
    return 0;
  if (!Address.isAtMostOffset() || Address.Offset < 0)
    return MachineState::Locals;
  return MachineState::WholeFrame;
}

Value Interpreter::load(const Value &Address, const Operation &Step,
                        const MachineState &S) {
  if (!Address.isOnStack())
    return Env.read(Domain, Address, Step);
  const MachineState::Slot *Slot =
      Address.What == Value::Frame ? S.slotAt(Address.Offset) : nullptr;
  if (!Slot || Slot->Size < Step.Size)
    return {};
  bool IsExposed =
      S.Exposed & (Slot->Offset < 0 ? MachineState::Locals
                                    : MachineState::StackedArguments);
  if (IsExposed && !protectedArea(*Slot))
    return {};
  return Domain.extend(Slot->Held, Step.Size, false);
}

void Interpreter::noteStore(int64_t Begin, int64_t End, const Value &Stored) {
  if (SecondReturns.empty())
    return;
  auto [Known, IsNew] = EverStored.try_emplace({Begin, End}, Stored);
  Value Joined = Domain.join(Known->second, Stored);
  StoredMore |= IsNew || Joined != Known->second;
  Known->second = Joined;
}

void Interpreter::store(const Operation &Step, const Value &Address,
                        const Value &Stored, MachineState &S) {
  bool IsExact = Step.What <= Operation::Push;
  // Saving the frame pointer gives nothing away.
  if (IsExact && Step.What != Operation::Push)
    S.Exposed |= partOfFrameAt(Stored);
  int64_t End = IsExact && Address.isAtMostOffset() ? Address.Offset + Step.Size
                                                    : INT64_MAX;
  if (Address.What != Value::Frame || Step.What == Operation::Scatter) {
    // A probing loop hides the stack pointer, through which the compiler goes
    // on reaching its slots.
    bool IsHidden = Address.isOnStack() && Address.What != Value::StackArray &&
                    Step.What != Operation::Push &&
                    S.Registers[ABI.StackPointer].What != Value::Frame;
    if (IsHidden || (Address.isOnStack() &&
                     (!Env.KnowsArrays || Step.What == Operation::Scatter))) {
      noteStore(INT64_MIN, End, Value());
      erase_if(S.Slots, [&](const MachineState::Slot &Slot) {
        return !Slot.IsSaved && Slot.Offset < End;
      });
    }
    return forgetExposedSlots(S);
  }

  if (IsExact)
    noteStore(Address.Offset, End, Stored);
  else if (auto Area = Env.privateSlotAt(Address.Offset))
    noteStore(Area->Offset, Area->Offset + int64_t(Area->Size), Value());
  erase_if(S.Slots, [&](const MachineState::Slot &Slot) {
    if (IsExact)
      return Slot.Offset + Slot.Size > Address.Offset && Slot.Offset < End;
    std::optional<FunctionFacts::Slot> Area = protectedArea(Slot);
    return !Area || uint64_t(Address.Offset) - Area->Offset < Area->Size;
  });
  if (!IsExact || Step.Size > 8 || Stored == Value())
    return;

  bool IsSaved =
      Stored.What == Value::Known &&
      (Stored.Set->Registers & (ABI.CalleeSaved | regBit(ABI.ReturnAddress)));
  IsSaved |= Step.What == Operation::Push && Stored.isOnStack();
  S.Slots.push_back({Address.Offset, Step.Size, IsSaved, Stored});
}

/// Whether \p Result is a number that changes with the load address.
bool Interpreter::isPartOfAddress(const Operation &Step, const Value &A,
                                  const Value &B, const Value &Result) const {
  constexpr uint64_t PageSize = 4096;
  auto IsAddress = [&](const Value &V) {
    return V.Set && any_of(V.Set->Constants, [&](uint64_t Number) {
             return isNear(Env.AssumedBase, Number);
           });
  };
  if (Step.What == Operation::Compare || Step.What == Operation::Load ||
      !(IsAddress(A) || IsAddress(B)))
    return false;
  return !IsAddress(Result) &&
         !(Step.What == Operation::Subtract && IsAddress(A) && IsAddress(B)) &&
         !(Step.What == Operation::And &&
           B.constant().value_or(PageSize) < PageSize);
}

void Interpreter::execute(const Operation &Step,
                          const Layout::Reference *Relocation,
                          MachineState &S) {
  assert((Step.To == NoReg) == (Step.What > Operation::Load) &&
         "only a store has no result");
  assert(Step.To != Unknowable && "nothing may make it known");
  if (Observer)
    Observer(Step, S);
  auto Read = [&](Operand O) {
    static constexpr Range NoExtent;
    if (O.Register != NoReg)
      return S.Registers[O.Register];
    return isNear(Env.OpaqueBase, O.Immediate)
               ? Value::table(O.Immediate - Env.OpaqueBase, NoExtent)
               : Domain.constant(O.Immediate);
  };
  Value Result;
  switch (Step.What) {
  case Operation::Forget:
    break;
  case Operation::Copy:
    Result = Read(Step.A);
    break;
  case Operation::Either:
    Result = Domain.join(Read(Step.A), Read(Step.B));
    break;
  case Operation::ZeroExtend:
  case Operation::SignExtend:
    Result = Domain.extend(Read(Step.A), Step.Size,
                           Step.What == Operation::SignExtend);
    break;
  case Operation::Compare:
  case Operation::Decide:
    Result = Domain.judge(Step, Read(Step.A), Read(Step.B));
    break;
  case Operation::SetLowByte:
    Result = Domain.setLowByte(Read(Step.A), Read(Step.B));
    break;
  case Operation::Load:
    if (Relocation && Relocation->What == Layout::Reference::Indirect)
      Result = Domain.constant(Relocation->Target);
    else if (S.Registers[Pushed].isConstants() &&
             Step.A.Register == ABI.StackPointer)
      Result = S.Registers[Pushed];
    else
      Result = load(Read(Step.A), Step, S);
    if (FrameHoldsStackPointer && Result == Value() && Step.Size == 8 &&
        Read(Step.A).isOnStack())
      Result = {Value::Stack};
    break;
  case Operation::Store:
  case Operation::Push:
  case Operation::Overwrite:
  case Operation::Scatter:
    return store(Step, Read(Step.A), Read(Step.B), S);
  default:
    Result = Domain.binary(Step.What, Read(Step.A), Read(Step.B));
  }

  if (Env.AssumedBase && Result.Set && Step.What > Operation::Either &&
      isPartOfAddress(Step, Read(Step.A), Read(Step.B), Result)) {
    Choices Shifting = *Result.Set;
    Shifting.IsData = true;
    Result.Set = Domain.known(std::move(Shifting)).Set;
  }
  // An address is no constant: the program may be loaded anywhere.
  if (Relocation && (Result.What == Value::Table && !Result.Stride
                         ? Result.Offset
                         : Result.constant()) == Relocation->Target)
    Result = Value::table(Relocation->Target, Relocation->Extent);
  if (Step.To < StackedReturnAddress && Step.To != ABI.StackPointer &&
      Step.To != ABI.FramePointer)
    S.Exposed |= partOfFrameAt(Result);
  S.Registers[Step.To] = Result;
}

void Interpreter::execute(const Block &B, MachineState &S) {
  S.Registers[Outcome] = Value();
  Env.forEachInstruction(B, [&](ArrayRef<Operation> Steps,
                                const Layout::Reference *Relocation) {
    Value Top = S.Registers[Pushed];
    bool Pushes = false;
    for (const Operation &Step : Steps) {
      execute(Step, Relocation, S);
      if (Step.What == Operation::Push && Step.B.Register == NoReg) {
        Top = Domain.constant(Step.B.Immediate);
        Pushes = true;
      } else if (!Pushes && (Step.To == NoReg || Step.To == ABI.StackPointer)) {
        Top = Value();
      }
    }
    S.Registers[Pushed] = Top;
  });
  std::fill(&S.Registers[Temp0], S.Registers.end(), Value());
}

void Interpreter::leave(const Block &B, MachineState &S) {
  if (B.What != Block::Call && B.What != Block::Syscall)
    return;
  uint64_t Kept =
      B.What == Block::Call
          ? (ABI.CalleeSaved & ~Env.unsavedBy(B)) | regBit(ABI.StackPointer)
          : ~(ABI.SyscallClobbers | regBit(Pushed) | regBit(Flags));
  // Assembly parks its return address in a scratch register if it knows that
  // the callee leaves that alone.
  for (Reg R : registersIn(~ABI.ArgumentRegisters & ~ABI.ResultRegisters &
                           ~regBit(ABI.ReturnAddress) & UINT32_MAX & ~Kept))
    if (S.Registers[R] == ValueDomain::entryRegister(ABI.ReturnAddress))
      Kept |= regBit(R);
  for (Reg R = 0; R < RegCount; ++R)
    if (!(Kept & regBit(R)) &&
        !(CallsKeepStackPointer &&
          S.Registers[R] == Value::frame(ABI.EntryStackOffset)))
      S.Registers[R] = CallsKeepStackPointer && S.Registers[R].isOnStack() &&
                               !(ABI.ResultRegisters & regBit(R))
                           ? Value{Value::Stack}
                           : Value();
  forgetExposedSlots(S);
  if (!is_contained(SecondReturns, &B - Blocks.data()))
    return;

  S.Exposed = MachineState::WholeFrame;
  for (MachineState::Slot &Slot : S.Slots) {
    for (const auto &[Bytes, Stored] : EverStored) {
      auto [Begin, End] = Bytes;
      if (Begin < Slot.Offset + Slot.Size && Slot.Offset < End && !Slot.IsSaved)
        Slot.Held = Begin == Slot.Offset && End - Begin >= Slot.Size
                        ? Domain.join(Slot.Held, Stored)
                        : Value();
    }
  }
}

/// The unwinder restores what a return would, but also pops the arguments that
/// were pushed.
MachineState Interpreter::atPad(const Block &Call, MachineState S) const {
  bool Pushes = false;
  Env.forEachInstruction(
      Call, [&](ArrayRef<Operation> Steps, const Layout::Reference *) {
        for (const Operation &Step : Steps)
          Pushes |= Step.What == Operation::Push;
      });
  if (Pushes) {
    S.Registers[ABI.StackPointer] = Value();
    S.Slots.clear();
    S.Exposed = MachineState::WholeFrame;
  }
  return S;
}

bool Interpreter::merge(MachineState &Into, const MachineState &From,
                        bool Widen) {
  bool Changed = false;
  auto Join = [&](Value &Old, const Value &New) {
    if (Old == New || Old == Value())
      return;
    Value Joined = Domain.join(Old, New);
    if (Joined != Old) {
      Old = Widen ? ValueDomain::widen(Joined) : Joined;
      Changed = true;
    }
  };
  for (Reg R = 0; R < RegCount; ++R)
    if (Into.Registers[R] != From.Registers[R])
      Join(Into.Registers[R], From.Registers[R]);
  Changed |= bool(From.Exposed & ~Into.Exposed);
  Into.Exposed |= From.Exposed;

  MachineState::Slot *Common = Into.Slots.begin();
  for (MachineState::Slot Slot : Into.Slots) {
    const MachineState::Slot *Other = From.slotAt(Slot.Offset);
    Changed |=
        !Other || Other->Size < Slot.Size || Other->IsSaved < Slot.IsSaved;
    if (!Other)
      continue;
    Slot.Size = std::min(Slot.Size, Other->Size);
    Slot.IsSaved &= Other->IsSaved;
    Join(Slot.Held, Other->Held);
    *Common++ = Slot;
  }
  Into.Slots.erase(Common, Into.Slots.end());
  return Changed;
}

/// Each block's place in reverse postorder.
static std::vector<uint32_t> visitingOrder(ArrayRef<Block> Blocks) {
  std::vector<uint32_t> Rank(Blocks.size());
  BitVector Seen(Blocks.size());
  uint32_t NextRank = Blocks.size();
  for (uint32_t Root = 0; Root < Blocks.size(); ++Root) {
    SmallVector<std::pair<uint32_t, uint32_t>> Stack;
    if (!Seen.test(Root))
      Stack.emplace_back(Root, 0);
    Seen.set(Root);
    while (!Stack.empty()) {
      auto [Number, Done] = Stack.back();
      if (Done == Blocks[Number].Successors.size()) {
        Rank[Number] = --NextRank;
        Stack.pop_back();
        continue;
      }
      uint32_t Next = Blocks[Number].Successors[Stack.back().second++];
      if (!Seen.test(Next))
        Stack.emplace_back(Next, 0);
      Seen.set(Next);
    }
  }
  return Rank;
}

std::vector<std::optional<MachineState>>
Interpreter::solve(Paths Which, const MachineState &Entry, uint32_t Start) {
  assert(!Blocks.empty() && "a function has its entry block");
  std::vector<uint32_t> Rank = visitingOrder(Blocks);
  std::vector<std::optional<MachineState>> Before(Blocks.size());
  std::vector<unsigned> Turns(Blocks.size());
  std::set<std::pair<uint32_t, uint32_t>> Work;
  auto Reach = [&](uint32_t Number, const MachineState &S, bool IsLoop) {
    std::optional<MachineState> &Known = Before[Number];
    if (!Known)
      Known = S;
    else if (!merge(*Known, S, IsLoop && Turns[Number] >= TurnsBeforeWidening))
      return;
    Turns[Number] += IsLoop;
    Work.emplace(Rank[Number], Number);
  };

  Reach(Start, Entry, false);
  for (auto [Number, B] : enumerate(Blocks)) {
    if (B.IsLabel && !B.IsPad && Which == Paths::All)
      Reach(Number, MachineState(), false);
    if (B.What == Block::Call && Env.returnsTwice(B))
      SecondReturns.push_back(Number);
  }

  std::optional<MachineState> AfterJumps;
  while (!Work.empty()) {
    uint32_t Number = Work.extract(Work.begin()).value().second;
    const Block &B = Blocks[Number];
    MachineState S = *Before[Number];
    execute(B, S);
    leave(B, S);
    if (B.Pad && Which == Paths::All)
      Reach(B.Pad, atPad(B, S), Rank[B.Pad] <= Rank[Number]);
    if (B.isUnreadJump() && Env.JumpsAnywhere && Which == Paths::All &&
        (!AfterJumps || merge(*AfterJumps, S, /*Widen=*/true))) {
      AfterJumps = AfterJumps.value_or(S);
      for (auto [Next, To] : enumerate(Blocks))
        if (Next && To.hasCode())
          Reach(Next, *AfterJumps, false);
    }
    for (uint32_t Next : B.Successors) {
      if (!Env.mayGo(B, Next, S))
        continue;
      auto [R, Equals] =
          Env.learnedOnWay(B, Next, S).value_or(std::pair(NoReg, 0));
      Value Old = R == NoReg
                      ? Value()
                      : std::exchange(S.Registers[R], Domain.constant(Equals));
      Reach(Next, S, Rank[Next] <= Rank[Number]);
      if (R != NoReg)
        S.Registers[R] = Old;
    }
    if (std::exchange(StoredMore, false))
      for (uint32_t Call : SecondReturns)
        if (Before[Call])
          Work.emplace(Rank[Call], Call);
  }
  return Before;
}

} // namespace sysweir
