// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Reduces a function to flows between places.
//
// A value of any type may be an address, and is followed for as long as it is
// copied whole or moved by an offset. Whatever else is done to it, but for a
// comparison, sends it to the pool, and the result comes from there. So an
// address that is taken apart into bytes or masked is no longer followed, and
// neither is what it points to. Where one is rounded, a flow of another kind
// still says whose page it is. What a system call does with one is for the
// linker to say.

#include "PointerFlows.h"
#include "Cfi.h"
#include "NeededParameters.h"
#include "PrivateFields.h"
#include "VirtualCalls.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/IR/PatternMatch.h"
#include <map>
#include <set>

using namespace llvm;

namespace sysweir {
namespace {

using Flow = FunctionFacts::Flow;

constexpr uint64_t PointerSize = 8;
/// A longer copy of memory mixes up its fields.
constexpr uint64_t LongestExactCopy = 24 * PointerSize;

/// Where a value comes from. A value without one is no address.
struct Term {
  Place From;
  StridedOffset Shift;

  bool isPool() const { return From.What == Place::Pool; }
  Term operator+(StridedOffset More) const {
    return {From, isPool() ? StridedOffset() : Shift + More};
  }
};
using Source = std::optional<Term>;
const Term FromPool = {};

/// Gives the slot of each parameter or argument in turn.
class SlotCounter {
public:
  uint8_t next(const Type &T, bool IsInMemory) {
    if (T.isFloatingPointTy())
      return Place::FloatSlot;
    bool TakesOneRegister =
        !IsInMemory &&
        (T.isPointerTy() || (T.isIntegerTy() && T.getIntegerBitWidth() <= 64));
    if (!TakesOneRegister)
      Taken = Place::IntegerSlots;
    return Taken < Place::IntegerSlots ? Taken++ : Place::AnySlot;
  }
  uint8_t taken() const { return Taken; }

private:
  uint8_t Taken = 0;
};

bool isOnlyAnAnnotation(const CallBase &Call) {
  const auto *Intrinsic = dyn_cast<IntrinsicInst>(&Call);
  return Intrinsic && Intrinsic->isAssumeLikeIntrinsic() &&
         Call.getType()->isVoidTy();
}

/// An empty statement is a barrier, and can only hand its inputs back.
bool isBarrier(const CallBase &Call) {
  const auto *Assembly = dyn_cast<InlineAsm>(Call.getCalledOperand());
  return Assembly && Assembly->getAsmString().empty() &&
         !StringRef(Assembly->getConstraintString()).contains('*');
}

/// Of an instruction that is all of its statement, or of libc's cancellable
/// one.
std::optional<uint32_t> syscallNumberOf(const CallBase &Call) {
  const Value *Number = nullptr;
  if (const Function *Callee = Call.getCalledFunction();
      Callee && Callee->isDeclaration() && Call.arg_size() &&
      Callee->getName() == "__syscall_cp")
    Number = Call.getArgOperand(0);
  if (const auto *Assembly = dyn_cast<InlineAsm>(Call.getCalledOperand());
      Assembly && is_contained({"syscall", "svc 0"},
                               withoutCfiMacros(Assembly->getAsmString()))) {
    unsigned Operand = 0;
    for (const InlineAsm::ConstraintInfo &Each : Assembly->ParseConstraints()) {
      if (Each.isIndirect)
        return std::nullopt;
      if (Each.Type == InlineAsm::isInput && Each.Codes.size() == 1 &&
          is_contained({"{ax}", "{x8}"}, StringRef(Each.Codes[0])))
        Number = Call.getArgOperand(Operand);
      Operand += Each.hasArg();
    }
  }
  const auto *Known = dyn_cast_or_null<ConstantInt>(Number);
  if (!Known || Known->getValue().uge(marked::SyscallNumbers))
    return std::nullopt;
  return Known->getZExtValue();
}

/// By name too, as libc is compiled without built-in functions.
bool isCallOf(const CallBase &Call, ArrayRef<StringRef> Names) {
  const Function *Callee = Call.getCalledFunction();
  return Callee && Callee->isDeclaration() && Call.arg_size() == 3 &&
         is_contained(Names, Callee->getName());
}

bool copiesMemory(const CallBase &Call) {
  return isa<MemTransferInst>(Call) || isCallOf(Call, {"memcpy", "memmove"});
}

bool fillsMemory(const CallBase &Call) {
  return isa<MemSetInst>(Call) || isCallOf(Call, {"memset"});
}

/// Constant data without a relocation holds no address to follow.
bool isPlainData(const GlobalValue &Global) {
  const auto *Variable = dyn_cast<GlobalVariable>(&Global);
  return Variable && Variable->isConstant() &&
         Variable->hasDefinitiveInitializer() &&
         !Variable->getInitializer()->needsRelocation();
}

/// The linker merges these, so they have no bounds.
bool isStringLiteral(const GlobalVariable &Variable) {
  const auto *Text = dyn_cast<ConstantDataArray>(Variable.getInitializer());
  return Variable.hasGlobalUnnamedAddr() && Text && Text->isCString();
}

/// x & ~n, x - x % n, or x / n * n.
bool roundsDown(const Value &V) {
  using namespace PatternMatch;
  auto Masked = m_And(m_Value(), m_Value());
  return (match(&V, Masked) && !match(&V, m_And(m_Value(), m_NonNegative()))) ||
         match(&V, m_Intrinsic<Intrinsic::ptrmask>()) ||
         match(&V, m_Sub(m_Value(),
                         m_CombineOr(m_IRem(m_Value(), m_Value()), Masked))) ||
         match(&V, m_c_Mul(m_IDiv(m_Value(), m_Value()), m_Value())) ||
         match(&V, m_Shl(m_Shr(m_Value(), m_Value()), m_Value()));
}

/// Nothing is mapped in the first page or the last, so SIG_IGN and MAP_FAILED
/// are no addresses.
bool isSmall(const Value &V) {
  if (isa<Constant>(V) && Operator::getOpcode(&V) == Instruction::IntToPtr)
    return isSmall(*cast<Constant>(V).getOperand(0));
  const auto *Number = dyn_cast<ConstantInt>(&V);
  return Number && Number->getValue().isSignedIntN(13);
}

bool isZero(const Value &V) {
  return isa<UndefValue>(V) ||
         (isa<Constant>(V) && cast<Constant>(V).isNullValue());
}

class FlowFinder {
public:
  FlowFinder(const Function &F, SymbolNamer Name)
      : F(F), Layout(F.getDataLayout()), Name(Name) {}
  std::vector<Flow> run();

private:
  /// None if it is not known, or too large for a flow.
  using Size = std::optional<uint16_t>;
  Size sizeOf(Type &T) const;
  bool isNarrow(const Value &V) const {
    return !V.getType()->isSized() ||
           sizeOf(*V.getType()).value_or(PointerSize) < PointerSize;
  }
  bool copiesOperands(const User &U) const;

  Place fresh(Place::Kind What) { return Place::numbered(What, ++LastNumber); }
  void add(const Flow &New);
  void copy(const Source &From, Place To);
  void access(Flow::Kind What, Term Address, Size Bytes, Place Other);
  void load(const Source &Address, Size Bytes, Place To);
  Source loaded(const Source &Address, Size Bytes);
  void store(const Source &From, const Source &Address, Size Bytes);
  void leak(const Value &V) { copy(sourceOf(V), {Place::Pool}); }
  void leakOperands(const User &U);

  std::optional<uint64_t> calleeOf(const CallBase &Call);
  Source sourceOf(const Value &V);
  Source findSource(const Value &V);
  Source resultOf(const CallBase &Call);
  Source resultOf(const LoadInst &Load);
  Source offsetFrom(Term Base, const GEPOperator &Offset);
  Source addressIn(const Value &Pointer);
  Source near(ArrayRef<Source> Addresses);
  void addRounded(const Value &V, unsigned Depth, SmallVectorImpl<Source> &Out);

  void visitMemoryCall(const CallBase &Call);
  void visitCall(const CallBase &Call);
  void visit(const Instruction &I);
  void mentionVariablesIn(const Constant &C);

  const Function &F;
  const DataLayout &Layout;
  SymbolNamer Name;
  uint32_t LastNumber = 0;
  /// The most integer slots that an indirect call sets.
  std::optional<uint8_t> MostPassed;
  DenseMap<const Value *, Source> Sources;
  /// Temporaries that have yet to get the operands of a value.
  std::vector<std::pair<const User *, Place>> Merges;

  using PlaceKey = decltype(Place().key());
  using OffsetKey = decltype(StridedOffset().key());
  std::map<std::tuple<PlaceKey, OffsetKey, Size>, Place> Loads;
  std::set<std::tuple<Flow::Kind, PlaceKey, PlaceKey, OffsetKey, uint16_t>>
      Seen;
  DenseSet<uint64_t> Mentioned;
  std::vector<Flow> Flows;
};

FlowFinder::Size FlowFinder::sizeOf(Type &T) const {
  TypeSize Bytes = Layout.getTypeStoreSize(&T);
  if (Bytes.isScalable() || !isUInt<16>(Bytes.getFixedValue()))
    return std::nullopt;
  return Bytes.getFixedValue();
}

bool FlowFinder::copiesOperands(const User &U) const {
  return !isNarrow(U) &&
         (isa<PHINode, SelectInst, FreezeInst, BitCastInst, PtrToIntOperator,
              InsertValueInst, ExtractValueInst, InsertElementInst,
              ExtractElementInst, ShuffleVectorInst, ConstantAggregate>(U) ||
          (Operator::getOpcode(&U) == Instruction::IntToPtr &&
           !isNarrow(*U.getOperand(0))));
}

void FlowFinder::add(const Flow &New) {
  if (!Seen.emplace(New.What, New.From.key(), New.To.key(), New.Shift.key(),
                    New.Size)
           .second)
    return;
  Flows.push_back(New);
  for (const Place &End : {New.From, New.To})
    if (End.What == Place::Address)
      Mentioned.insert(End.Symbol);
}

void FlowFinder::copy(const Source &From, Place To) {
  if (!From)
    return;
  if (!From->Shift.isZero() && To.What != Place::Pool)
    add({From->From, To, Flow::Move, From->Shift});
  else if (From->From.key() != To.key())
    add({From->From, To});
}

void FlowFinder::access(Flow::Kind What, Term Address, Size Bytes,
                        Place Other) {
  if (!Bytes)
    Address = Address + StridedOffset::of(0, 1, /*OnlyUp=*/true);
  Flow New = {Address.From, Other, What, Address.Shift, Bytes.value_or(1)};
  if (What == Flow::Store)
    std::swap(New.From, New.To);
  add(New);
}

void FlowFinder::load(const Source &Address, Size Bytes, Place To) {
  if (Address && !Address->isPool())
    access(Flow::Load, *Address, Bytes, To);
}

Source FlowFinder::loaded(const Source &Address, Size Bytes) {
  if (!Address || Address->isPool())
    return FromPool;
  auto [Known, IsNew] =
      Loads.try_emplace({Address->From.key(), Address->Shift.key(), Bytes});
  if (IsNew) {
    Known->second = fresh(Place::Temporary);
    load(Address, Bytes, Known->second);
  }
  return Term{Known->second};
}

void FlowFinder::store(const Source &From, const Source &Address, Size Bytes) {
  if (!Address || Address->isPool())
    return copy(From, {Place::Pool});
  if (!From) {
    if (Address->From.What != Place::Local)
      add({Address->From, {}, Flow::Write});
    return;
  }
  Place Stored = From->From;
  if (!From->Shift.isZero()) {
    Stored = fresh(Place::Temporary);
    copy(From, Stored);
  }
  access(Flow::Store, *Address, Bytes, Stored);
}

void FlowFinder::leakOperands(const User &U) {
  const auto *Call = dyn_cast<CallBase>(&U);
  for (const Value *Operand : Call ? Call->args() : U.operands())
    leak(*Operand);
}

/// None also where the backend has made instructions of the call.
std::optional<uint64_t> FlowFinder::calleeOf(const CallBase &Call) {
  const auto *Callee = dyn_cast<GlobalValue>(Call.getCalledOperand());
  return Callee && !isa<IntrinsicInst>(Call) ? Name(*Callee) : std::nullopt;
}

Source FlowFinder::resultOf(const CallBase &Call) {
  if (std::optional<FieldMarker> Marker = asFieldMarker(Call))
    return Marker->IsStore ? Source() : Term{Marker->Field};
  if (copiesMemory(Call) || fillsMemory(Call))
    return sourceOf(*Call.getArgOperand(0));
  if (isBarrier(Call) && Call.arg_size())
    return Term{Merges.emplace_back(&Call, fresh(Place::Temporary)).second};
  if (syscallNumberOf(Call))
    return FromPool;
  if (std::optional<uint64_t> Symbol = calleeOf(Call))
    return Term{{Place::Result, *Symbol}};
  if (isa<GlobalValue, InlineAsm>(Call.getCalledOperand()))
    return FromPool;
  return Term{{Place::IndirectResult}};
}

Source FlowFinder::resultOf(const LoadInst &Load) {
  std::optional<SlotLoad> Slot = asSlotLoad(Load);
  Source InMemory = Slot && Slot->IsCertain
                        ? Source()
                        : loaded(addressIn(*Load.getPointerOperand()),
                                 sizeOf(*Load.getType()));
  if (!Slot)
    return InMemory;
  Place Either = fresh(Place::Temporary);
  copy(InMemory, Either);
  copy(Term{marked::method(Slot->Offset)}, Either);
  if (Slot->IsCertain && Slot->Offset)
    copy(Term{marked::methodInC(*Slot->Offset)}, Either);
  return Term{Either};
}

Source FlowFinder::offsetFrom(Term Base, const GEPOperator &Offset) {
  constexpr unsigned Bits = 8 * PointerSize;
  MapVector<Value *, APInt> Indices;
  APInt Fixed(Bits, 0);
  if (Offset.getPointerAddressSpace() ||
      !Offset.collectOffset(Layout, Bits, Indices, Fixed)) {
    copy(Base, {Place::Pool});
    return FromPool;
  }

  Base = Base + StridedOffset::of(Fixed.getSExtValue());
  bool CountsBytes = false;
  for (const auto &[Index, Scale] : Indices) {
    // Without inbounds a large index may wrap around.
    bool OnlyUp = Offset.isInBounds() && Scale.isNonNegative() &&
                  isKnownNonNegative(Index, Layout);
    uint64_t Stride = Scale.abs().getZExtValue();
    Base = Base +
           StridedOffset::of(0, Offset.isInBounds() ? Stride : Stride & -Stride,
                             OnlyUp);
    CountsBytes |= Stride == 1;
  }
  if (!CountsBytes || Base.isPool())
    return Base;

  // C forbids it, but a count of bytes may be the distance to something else.
  Place Either = fresh(Place::Temporary);
  copy(Base, Either);
  copy(FromPool, Either);
  return Term{Either};
}

/// In another address space it counts from a base that the kernel was given.
Source FlowFinder::addressIn(const Value &Pointer) {
  if (!Pointer.getType()->getPointerAddressSpace())
    return sourceOf(Pointer);
  leak(Pointer);
  return FromPool;
}

/// Anything from the pool, but in the same memory as one of \p Addresses.
Source FlowFinder::near(ArrayRef<Source> Addresses) {
  Term Result = FromPool;
  for (const Source &Address : Addresses) {
    if (!Address || Address->isPool())
      continue;
    if (Result.isPool()) {
      Result = {fresh(Place::Temporary)};
      copy(FromPool, Result.From);
    }
    add({Address->From, Result.From, Flow::Round});
  }
  return Result;
}

/// The values that some arithmetic starts from.
void FlowFinder::addRounded(const Value &V, unsigned Depth,
                            SmallVectorImpl<Source> &Out) {
  constexpr unsigned Deepest = 4;
  unsigned Opcode = Operator::getOpcode(&V);
  if (Depth && !Instruction::isBinaryOp(Opcode))
    return Out.push_back(sourceOf(V));
  for (unsigned I = 0;
       Depth < Deepest && I <= Instruction::isCommutative(Opcode); ++I)
    addRounded(*cast<User>(V).getOperand(I), Depth + 1, Out);
}

Source FlowFinder::findSource(const Value &V) {
  if (isZero(V) || isSmall(V) ||
      isa<ConstantFP, BasicBlock, MetadataAsValue>(V))
    return std::nullopt;
  if (isa<BlockAddress>(V))
    return FromPool;
  if (const auto *Global = dyn_cast<GlobalValue>(&V)) {
    bool IsPlain = isPlainData(*Global);
    std::optional<uint64_t> Symbol;
    if (!Global->isThreadLocal() &&
        !(IsPlain && isStringLiteral(*cast<GlobalVariable>(Global))))
      Symbol = Name(*Global);
    Term Address = Symbol ? Term{{Place::Address, *Symbol}} : FromPool;
    return IsPlain ? near({Address}) : Address;
  }
  if (isa<Instruction>(V) && !isNarrow(V) && roundsDown(V)) {
    SmallVector<Source> Rounded;
    addRounded(V, 0, Rounded);
    return near(Rounded);
  }
  if (isa<AllocaInst>(V))
    return Term{fresh(Place::Local)};
  if (const auto *Call = dyn_cast<CallBase>(&V))
    return resultOf(*Call);
  if (const auto *Load = dyn_cast<LoadInst>(&V); Load && !isNarrow(V))
    return resultOf(*Load);
  if (const auto *Offset = dyn_cast<GEPOperator>(&V);
      Offset && V.getType()->isPointerTy()) {
    for (const Value *Index : Offset->indices())
      leak(*Index);
    Source Base = sourceOf(*Offset->getPointerOperand());
    return Base ? offsetFrom(*Base, *Offset) : FromPool;
  }

  const auto *U = dyn_cast<User>(&V);
  if (U && copiesOperands(*U))
    return Term{Merges.emplace_back(U, fresh(Place::Temporary)).second};
  if (U && isa<Constant>(U))
    leakOperands(*U);
  return FromPool;
}

Source FlowFinder::sourceOf(const Value &V) {
  // In dead code a value may be its own operand.
  auto [Known, IsNew] = Sources.try_emplace(&V, FromPool);
  if (!IsNew)
    return Known->second;
  Source Found = findSource(V);
  return Sources[&V] = Found;
}

void FlowFinder::visitMemoryCall(const CallBase &Call) {
  Source To = addressIn(*Call.getArgOperand(0));
  const Value &Second = *Call.getArgOperand(1);
  Size Bytes;
  if (const auto *Length = dyn_cast<ConstantInt>(Call.getArgOperand(2));
      Length && Length->getValue().isIntN(16))
    Bytes = Length->getZExtValue();

  if (fillsMemory(Call)) {
    leak(Second);
    return store(isZero(Second) ? Source() : FromPool, To, Bytes);
  }
  Source From = addressIn(Second);
  if (!To || To->isPool())
    return load(From, Bytes, {Place::Pool});
  if (!From || From->isPool() || !Bytes || *Bytes > LongestExactCopy)
    return store(loaded(From, Bytes), To, Bytes);
  for (uint64_t Done = 0; Done < *Bytes; Done += PointerSize) {
    StridedOffset Word = StridedOffset::of(int64_t(Done));
    Size Part = std::min(PointerSize, *Bytes - Done);
    store(loaded(*From + Word, Part), *To + Word, Part);
  }
}

void FlowFinder::visitCall(const CallBase &Call) {
  if (isOnlyAnAnnotation(Call) || isBarrier(Call))
    return;
  if (std::optional<FieldMarker> Marker = asFieldMarker(Call))
    return copy(Marker->IsStore ? sourceOf(*Call.getArgOperand(0)) : Source(),
                Marker->Field);
  if (copiesMemory(Call) || fillsMemory(Call))
    return visitMemoryCall(Call);
  if (std::optional<uint32_t> Number = syscallNumberOf(Call)) {
    for (const Value *Passed : Call.args())
      copy(sourceOf(*Passed), marked::syscall(*Number));
    return;
  }
  if (isa<VAStartInst>(Call))
    add({{Place::Parameter, 0, Place::AnySlot}, {Place::Pool}});

  Place Argument{Place::IndirectArgument};
  if (std::optional<uint64_t> Symbol = calleeOf(Call))
    Argument = {Place::Argument, *Symbol};
  else if (isa<GlobalValue, InlineAsm>(Call.getCalledOperand()))
    return leakOperands(Call);
  else
    copy(sourceOf(*Call.getCalledOperand()), {Place::Callee});

  SlotCounter Slots;
  for (const Use &Passed : Call.args()) {
    unsigned Number = Call.getArgOperandNo(&Passed);
    bool IsCopied = Call.isByValArgument(Number);
    Argument.Slot =
        Slots.next(*Passed->getType(),
                   IsCopied || Call.paramHasAttr(Number, Attribute::StructRet));
    // The callee may take the copy for so many arguments.
    if (IsCopied)
      leak(*Passed);
    copy(IsCopied ? FromPool : sourceOf(*Passed), Argument);
  }
  if (Argument.What == Place::IndirectArgument)
    MostPassed =
        std::max(MostPassed.value_or(0), Call.getCallingConv() == CallingConv::C
                                             ? Slots.taken()
                                             : Place::IntegerSlots);
}

void FlowFinder::visit(const Instruction &I) {
  if (const auto *Call = dyn_cast<CallBase>(&I))
    return visitCall(*Call);
  if (const auto *Load = dyn_cast<LoadInst>(&I)) {
    if (isNarrow(I))
      load(addressIn(*Load->getPointerOperand()), sizeOf(*I.getType()),
           {Place::Pool});
    return;
  }
  if (const auto *Store = dyn_cast<StoreInst>(&I)) {
    const Value &Stored = *Store->getValueOperand();
    bool IsPart = isNarrow(Stored) && !isZero(Stored);
    if (IsPart)
      leak(Stored);
    return store(IsPart ? FromPool : sourceOf(Stored),
                 addressIn(*Store->getPointerOperand()),
                 sizeOf(*Stored.getType()));
  }
  if (isa<ReturnInst>(I) && I.getNumOperands())
    return copy(sourceOf(*I.getOperand(0)), {Place::Return});

  bool OnlyCompares = isa<CmpInst>(I) || (isa<PtrToIntInst>(I) &&
                                          all_of(I.users(), IsaPred<ICmpInst>));
  bool IsOffset = isa<GetElementPtrInst>(I) && I.getType()->isPointerTy();
  if (!OnlyCompares && !IsOffset && !copiesOperands(I) && !I.isTerminator())
    leakOperands(I);
}

/// The linker sends to the pool all data that code uses and its facts omit.
void FlowFinder::mentionVariablesIn(const Constant &C) {
  if (isa<Function, BlockAddress>(C))
    return;
  if (!isa<GlobalValue>(C)) {
    for (const Value *Part : C.operands())
      mentionVariablesIn(*cast<Constant>(Part));
    return;
  }
  Source Address = sourceOf(C);
  if (Address && Address->From.What == Place::Address &&
      !Mentioned.contains(Address->From.Symbol))
    copy(Address, fresh(Place::Temporary));
}

std::vector<Flow> FlowFinder::run() {
  SlotCounter Slots;
  SmallVector<const Argument *> InSlots;
  for (const Argument &Parameter : F.args()) {
    uint8_t Slot =
        Slots.next(*Parameter.getType(),
                   Parameter.hasByValAttr() || Parameter.hasStructRetAttr());
    if (Slot < Place::IntegerSlots && F.getCallingConv() == CallingConv::C)
      InSlots.push_back(&Parameter);
    Term Received = {{Place::Parameter, 0, Slot}};
    if (Parameter.hasByValAttr())
      copy(std::exchange(Received, FromPool), {Place::Pool});
    Sources[&Parameter] = Received;
  }

  for (const Instruction &I : instructions(F))
    visit(I);
  while (!Merges.empty()) {
    auto [Merged, Into] = Merges.back();
    Merges.pop_back();
    const auto *Call = dyn_cast<CallBase>(Merged);
    for (const Use &Operand : Call ? Call->args() : Merged->operands())
      if (!isa<SelectInst>(Merged) || Operand.getOperandNo())
        copy(sourceOf(*Operand), Into);
  }
  for (const Instruction &I : instructions(F))
    for (const Value *Operand : I.operands())
      if (const auto *C = dyn_cast<Constant>(Operand))
        mentionVariablesIn(*C);
  if (MostPassed && *MostPassed < Place::IntegerSlots)
    copy(FromPool, marked::passes(*MostPassed));
  // Only a function whose address is taken can be called with too few.
  if (unsigned Needed = !F.hasLocalLinkage() || F.hasAddressTaken()
                            ? countNeededParameters(F, InSlots)
                            : 0)
    copy(FromPool, marked::needs(Needed));
  return std::move(Flows);
}

} // namespace

std::vector<FunctionFacts::Flow> findPointerFlows(const Function &F,
                                                  SymbolNamer Name) {
  return FlowFinder(F, Name).run();
}

} // namespace sysweir
