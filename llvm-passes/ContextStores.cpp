// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Finds the stores into the registers that a signal frame or a jmp_buf holds.
// They move control in ways that no instruction shows.
//
// The address of each store is followed back, through offsets, local variables
// and the parameters of this file's functions, until a type or a handler's
// third parameter says what it points into. The optimiser drops the types, so
// this runs before it, and leaves a marker that lives as long as the store
// does.

#include "ContextStores.h"
#include "PrivateFields.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;

namespace sysweir {
namespace {

/// musl's names. Its jmp_buf and its ucontext_t begin the same in every mode.
constexpr StringLiteral JumpBufferType = "struct.__jmp_buf_tag",
                        MaskType = "struct.__sigset_t",
                        UserContextTypes[] = {"struct.__ucontext",
                                              "struct.ucontext"},
                        MachineContextTypes[] = {"struct.mcontext_t",
                                                 "struct.sigcontext"};

struct FrameLayout {
  /// Where mcontext_t is in ucontext_t.
  int64_t MachineContext;
  /// In mcontext_t. The link register, if there is one, is next to the stack
  /// pointer.
  int64_t Stack, Pc, End;
  /// Of the registers in a jmp_buf.
  int64_t JumpBufferSize;
};
constexpr FrameLayout X86Layout = {40, 120, 128, 144, 64},
                      AArch64Layout = {176, 248, 264, 280, 112};
constexpr int64_t RegisterSize = 8;

/// Bytes of an mcontext_t or of a jmp_buf.
struct Location {
  bool InJumpBuffer;
  int64_t Offset;
  /// An index that is not constant moves it on, within the structure.
  bool IsIndexed;
};

bool isNamed(const Type &T, ArrayRef<StringLiteral> Names) {
  const auto *Record = dyn_cast<StructType>(&T);
  return Record && Record->hasName() && is_contained(Names, Record->getName());
}

bool holdsSignalMask(const Type &T) {
  return isNamed(T, MaskType) || any_of(T.subtypes(), [](const Type *Part) {
           return holdsSignalMask(*Part);
         });
}

/// It is put into a structure that has a signal mask, as struct sigaction does.
bool goesIntoSigaction(const Value &V) {
  return any_of(V.uses(), [](const Use &U) {
    if (const auto *Whole = dyn_cast<ConstantStruct>(U.getUser()))
      return holdsSignalMask(*Whole->getType()) || goesIntoSigaction(*Whole);
    const auto *Store = dyn_cast<StoreInst>(U.getUser());
    if (!Store || U.getOperandNo())
      return false;
    const Value *Into = Store->getPointerOperand();
    if (const auto *Member = dyn_cast<GEPOperator>(Into))
      return holdsSignalMask(*Member->getSourceElementType());
    const auto *Variable = dyn_cast<GlobalValue>(Into);
    return Variable && holdsSignalMask(*Variable->getValueType());
  });
}

/// The values that \p V is a copy of, and itself.
SmallSetVector<const Value *, 4> originsOf(const Value &V) {
  constexpr size_t Most = 64;
  SmallSetVector<const Value *, 4> Found;
  Found.insert(&V);
  for (size_t I = 0; I < std::min(Found.size(), Most); ++I) {
    const auto *Load = dyn_cast<LoadInst>(Found[I]);
    if (Load && isa<AllocaInst>(Load->getPointerOperand())) {
      for (const Use &U : Load->getPointerOperand()->uses())
        if (isa<StoreInst>(U.getUser()) && U.getOperandNo())
          Found.insert(U.getUser()->getOperand(0));
    } else if (const auto *Parameter = dyn_cast<Argument>(Found[I])) {
      for (const Use &U : Parameter->getParent()->uses())
        if (const auto *Call = dyn_cast<CallBase>(U.getUser());
            Call && Call->isCallee(&U) &&
            Parameter->getArgNo() < Call->arg_size())
          Found.insert(Call->getArgOperand(Parameter->getArgNo()));
    } else if (isa<PHINode, SelectInst, CastInst>(Found[I])) {
      for (const Use &U : cast<User>(Found[I])->operands())
        if (!isa<SelectInst>(Found[I]) || U.getOperandNo())
          Found.insert(U);
    }
  }
  return Found;
}

class Finder {
public:
  explicit Finder(const Module &M)
      : Layout(M.getDataLayout()),
        Frame(Triple(M.getTargetTriple()).isAArch64() ? AArch64Layout
                                                      : X86Layout) {}
  /// The operand to mark, and as what.
  std::optional<std::pair<Use *, Place>> classify(Instruction &I) const;

private:
  std::optional<Location> inside(Type *T, Location At) const;
  std::optional<Location> locate(const Value &Address, Location At,
                                 unsigned &Budget) const;
  std::optional<Location> locate(const Value &Address) const {
    unsigned Budget = 64;
    return locate(Address, {}, Budget);
  }
  bool isOldPc(const Value &V, unsigned Depth = 0) const;

  const DataLayout &Layout;
  const FrameLayout &Frame;
};

/// \p At counts from the start of a \p T.
std::optional<Location> Finder::inside(Type *T, Location At) const {
  if (isNamed(*T, JumpBufferType) || isNamed(*T, MachineContextTypes))
    return Location{isNamed(*T, JumpBufferType), At.Offset, At.IsIndexed};
  if (isNamed(*T, UserContextTypes))
    return Location{false, At.Offset - Frame.MachineContext, At.IsIndexed};
  auto *Record = dyn_cast<StructType>(T);
  // The type of a union is that of one member alone.
  if (!T->isAggregateType() || !T->isSized() ||
      (Record && Record->hasName() && Record->getName().starts_with("union.")))
    return std::nullopt;
  APInt Rest(64, At.Offset, /*isSigned=*/true);
  if (!Layout.getGEPIndexForOffset(T, Rest))
    return std::nullopt;
  return inside(T, {false, Rest.getSExtValue(), At.IsIndexed});
}

/// \p At counts from \p Address.
std::optional<Location> Finder::locate(const Value &Address, Location At,
                                       unsigned &Budget) const {
  for (const Value *Origin : originsOf(Address)) {
    if (!Budget)
      break;
    --Budget;
    std::optional<Location> Found;
    if (const auto *Parameter = dyn_cast<Argument>(Origin)) {
      if (Parameter->getArgNo() == 2 &&
          goesIntoSigaction(*Parameter->getParent()))
        Found = {false, At.Offset - Frame.MachineContext, At.IsIndexed};
    } else if (const auto *Local = dyn_cast<AllocaInst>(Origin)) {
      Found = inside(Local->getAllocatedType(), At);
    } else if (const auto *Global = dyn_cast<GlobalVariable>(Origin)) {
      Found = inside(Global->getValueType(), At);
    } else if (const auto *Step = dyn_cast<GEPOperator>(Origin)) {
      MapVector<Value *, APInt> Indices;
      APInt Fixed(64, 0);
      if (!Step->collectOffset(Layout, 64, Indices, Fixed))
        continue;
      Location Outer = {false, At.Offset + Fixed.getSExtValue(), At.IsIndexed};
      for (const APInt &Stride : make_second_range(Indices))
        Outer.IsIndexed |= Stride.ule(RegisterSize);
      Found = inside(ArrayType::get(Step->getSourceElementType(), 0), Outer);
      if (!Found)
        Found = locate(*Step->getPointerOperand(), Outer, Budget);
    }
    // A variable is no signal frame, only a copy of one.
    if (Found && (Found->InJumpBuffer || !isa<AllocaInst, GlobalVariable>(
                                             getUnderlyingObject(Origin))))
      return Found;
  }
  return std::nullopt;
}

/// The frame's own program counter, perhaps with something added.
bool Finder::isOldPc(const Value &V, unsigned Depth) const {
  constexpr unsigned Deepest = 4;
  bool Some = false;
  for (const Value *Origin : originsOf(V)) {
    const auto *Load = dyn_cast<LoadInst>(Origin);
    if (isa<PHINode, SelectInst, CastInst, Argument>(Origin) ||
        (Load && isa<AllocaInst>(Load->getPointerOperand())))
      continue;
    if (Load) {
      std::optional<Location> At = locate(*Load->getPointerOperand());
      Some =
          At && !At->InJumpBuffer && !At->IsIndexed && At->Offset == Frame.Pc;
    } else {
      Some = Depth < Deepest &&
             is_contained({Instruction::Add, Instruction::Sub},
                          Operator::getOpcode(Origin)) &&
             isOldPc(*cast<User>(Origin)->getOperand(0), Depth + 1);
    }
    if (!Some)
      break;
  }
  return Some;
}

std::optional<std::pair<Use *, Place>> Finder::classify(Instruction &I) const {
  auto *Store = dyn_cast<StoreInst>(&I);
  auto *Copy = dyn_cast<CallBase>(&I);
  const Function *Callee = Copy ? Copy->getCalledFunction() : nullptr;
  if (!Store && !isa<MemTransferInst>(I) &&
      !(Callee && Copy->arg_size() == 3 &&
        is_contained({"memcpy", "memmove"}, Callee->getName())))
    return std::nullopt;
  Use &Address = I.getOperandUse(Store ? 1 : 0);
  std::optional<Location> At = locate(*Address);
  if (!At)
    return std::nullopt;

  int64_t Size = INT32_MAX;
  if (Store)
    Size = int64_t(Layout.getTypeStoreSize(Store->getOperand(0)->getType())
                       .getKnownMinValue());
  else if (const auto *Length = dyn_cast<ConstantInt>(I.getOperand(2)))
    Size = int64_t(Length->getLimitedValue(INT32_MAX));
  auto Touches = [&](int64_t Begin, int64_t End) {
    return At->Offset < End &&
           (At->Offset + Size > Begin || (At->IsIndexed && At->Offset >= 0));
  };

  // A whole jmp_buf that is copied is still one that setjmp filled.
  if (At->InJumpBuffer) {
    const auto *Fixed = Store ? dyn_cast<Constant>(I.getOperand(0)) : nullptr;
    if (Size >= Frame.JumpBufferSize || !Touches(0, Frame.JumpBufferSize) ||
        (Fixed && Fixed->isNullValue()))
      return std::nullopt;
    return std::pair(&Address, saved::jumpBuffer());
  }
  if (Touches(Frame.Stack, Frame.Pc))
    return std::pair(&Address, saved::stack());
  if (!Touches(Frame.Pc, Frame.Pc + RegisterSize))
    return Touches(0, Frame.End)
               ? std::optional(std::pair(&Address, saved::other()))
               : std::nullopt;
  if (!Store || Size != RegisterSize ||
      !Store->getValueOperand()->getType()->isIntOrPtrTy())
    return std::pair(&Address, saved::stack());
  if (isOldPc(*Store->getValueOperand()))
    return std::pair(&Address, saved::step());
  return std::pair(&I.getOperandUse(0), saved::pc());
}

} // namespace

bool markContextStores(Module &M) {
  auto IsUsed = [&](StringRef Name) {
    return StructType::getTypeByName(M.getContext(), Name);
  };
  if (!IsUsed(JumpBufferType) && none_of(UserContextTypes, IsUsed) &&
      !IsUsed(MaskType) && none_of(MachineContextTypes, IsUsed))
    return false;

  Finder Stores(M);
  SmallVector<std::pair<Use *, Place>> Found;
  for (Function &F : M)
    for (Instruction &I : instructions(F))
      if (std::optional<std::pair<Use *, Place>> Mark = Stores.classify(I))
        Found.push_back(*Mark);
  for (auto [Operand, Field] : Found)
    markAsStored(*Operand, Field);
  return !Found.empty();
}

} // namespace sysweir
