// SPDX-License-Identifier: MIT

#include "lift/stock/StockFunction.h"
#include "runtime/Go.h"
#include "runtime/Libc.h"

using namespace llvm;

namespace sysweir {

std::unique_ptr<Function>
StockModule::makeFunction(const Routine &Body, const SideEntries &Entries) {
  return std::make_unique<StockFunction>(*this, Body, Entries);
}

StockFunction::StockFunction(const StockModule &File, const Routine &Body,
                             const SideEntries &Entries)
    : Function(Body, File.machine(), File.base()), File(File),
      IsGo(File.symbolMap().isGo(Body.Entry)) {
  AssumedBase = Base;
  if (IsGo)
    ABI = go::convention(ABI, File.image().arch());
  CfgBuilder Builder(File, *this);
  HasPrivateFrame = !frameLeaks();
  findBlocks(Builder, Entries);
  HasPrivateArguments = IsGo && !argumentsLeak();
}

/// The instruction that points it at the frame, or zero if none does. None if
/// it also serves for something else.
std::optional<uint64_t> StockFunction::findFramePointer() const {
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
bool StockFunction::argumentsLeak() {
  bool Leaks = false;
  for (uint32_t Number = 0; Number < Blocks.size(); ++Number)
    forEachStep(Number, [&](uint64_t, const Operation &Step,
                            const MachineState &S) {
      Value A = S[Step.A];
      Leaks |= Step.What == Operation::Copy && Step.To < StackedReturnAddress &&
               Step.To != ABI.StackPointer && Step.To != ABI.FramePointer &&
               A.What == Value::Frame && A.Offset >= ABI.StackedArgumentOffset;
    });
  ForAnyCaller.clear();
  return Leaks;
}

bool StockFunction::frameLeaks() const {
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
StockFunction::privateSlotAt(int64_t Offset) const {
  // The most that one instruction without a model writes.
  constexpr int64_t Reach = 64;
  // Above is another frame; for a cold part, that of the rest of its function.
  // But Go's callers leave room there, for the callee to keep its arguments in.
  if (Offset < ABI.EntryStackOffset ? !HasPrivateFrame : !HasPrivateArguments)
    return std::nullopt;
  return FunctionFacts::Slot{Offset - (Reach - 1), Reach + 7};
}

bool StockFunction::isGoConstant(uint64_t Address, unsigned Size) const {
  Bytes Data = File.object().contents(Address);
  if (!IsGo || Size != 8 || Data.size() < Size ||
      support::endian::read64le(Data.data()) !=
          syscallNumber(File.object().image().arch(), "fcntl"))
    return false;
  return go::keepsFcntlInVariable(File.describe(Body.Entry));
}

Value StockFunction::read(ValueDomain &In, const Value &Address,
                          const Operation &Load) const {
  unsigned Size = Load.Size;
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

} // namespace sysweir
