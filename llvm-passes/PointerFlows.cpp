// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Reduces a function to flows between places.
//
// Each value gets the set of places that it may have come from. Any value of
// any type may carry an address, or a part of one, so every instruction but a
// comparison passes on the sets of all its operands. Memory is followed for a
// variable that is only ever loaded from and stored to. A variable whose
// address goes anywhere else is joined to the pool, both ways.

#include "PointerFlows.h"
#include "llvm/ADT/SparseBitVector.h"
#include "llvm/ADT/UniqueVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"
#include <map>

using namespace llvm;

namespace sysweir {
namespace {

/// Of places, by their number.
using Sources = SparseBitVector<>;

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

private:
  uint8_t Taken = 0;
};

bool isOnlyAnAnnotation(const Value &V) {
  const auto *Call = dyn_cast<IntrinsicInst>(&V);
  return Call && Call->isAssumeLikeIntrinsic() && Call->getType()->isVoidTy();
}

/// Whether \p U does more with an address than reach the memory behind it.
bool leaksAddress(const Use &U, SmallPtrSetImpl<const Value *> &Seen) {
  const User *By = U.getUser();
  if (isa<LoadInst, ICmpInst, MemIntrinsic>(By) || isOnlyAnAnnotation(*By))
    return false;
  if (isa<StoreInst>(By))
    return U.getOperandNo() != StoreInst::getPointerOperandIndex();
  if (!isa<GetElementPtrInst, PHINode, SelectInst, BitCastInst>(By) ||
      !By->getType()->isPointerTy())
    return true;
  return Seen.insert(By).second && any_of(By->uses(), [&](const Use &Next) {
           return leaksAddress(Next, Seen);
         });
}

bool leaksAddress(const Use &U) {
  SmallPtrSet<const Value *, 8> Seen;
  return leaksAddress(U, Seen);
}

/// A global's address, perhaps with a fixed offset.
bool pointsIntoGlobal(const Value &V) {
  const auto *Offset = dyn_cast<GEPOperator>(&V);
  if (Offset && Offset->hasAllConstantIndices())
    return pointsIntoGlobal(*Offset->getPointerOperand());
  return isa<GlobalValue>(V);
}

/// Constant data without a relocation holds no address.
bool isPlainData(const GlobalValue &Global) {
  const auto *Variable = dyn_cast<GlobalVariable>(&Global);
  return Variable && Variable->isConstant() &&
         Variable->hasDefinitiveInitializer() &&
         !Variable->getInitializer()->needsRelocation();
}

/// A cast of what may be a function's address, for more than to measure it.
bool becomesANumber(const User &Cast) {
  if (Operator::getOpcode(&Cast) != Instruction::PtrToInt)
    return false;
  if (isa<Constant>(Cast))
    return isa<Function>(Cast.getOperand(0)->stripPointerCastsAndAliases());
  return !all_of(Cast.users(), [](const User *By) {
    return isa<ICmpInst>(By) || Operator::getOpcode(By) == Instruction::Sub;
  });
}

class FlowFinder {
public:
  FlowFinder(const Function &F, SymbolNamer Name) : F(F), Name(Name) {}
  std::vector<FunctionFacts::Flow> run();

private:
  Sources only(Place P) {
    Sources One;
    One.set(Places.insert(P));
    return One;
  }
  void flow(const Sources &From, Place To) { Sinks[To] |= From; }
  void derive(const Value &V, const Sources &From) {
    Changed |= Derived[&V] |= From;
  }

  Place variable(const GlobalValue &Global);
  void leakVariablesIn(const Constant &C);
  void findLeaks();
  Sources sourcesOf(const Value &V);
  Sources sourcesOfOperands(const User &U);
  Sources load(const Value &Pointer);
  void store(const Sources &From, const Value &Pointer);
  void visitCall(const CallBase &Call);
  void visitOpaque(const Instruction &I, bool TouchesMemory);
  void visit(const Instruction &I);

  const Function &F;
  SymbolNamer Name;
  UniqueVector<Place> Places;
  DenseMap<const Value *, Sources> Derived;
  /// The contents of local variables whose address does not leak.
  DenseMap<const Value *, Sources> Locals;
  std::map<Place, Sources> Sinks;
  bool Changed = false;
};

Place FlowFinder::variable(const GlobalValue &Global) {
  std::optional<uint64_t> Symbol;
  if (!Global.isThreadLocal() && !Global.getValueType()->isFunctionTy())
    Symbol = Name(Global);
  return Symbol ? Place{Place::Variable, *Symbol} : Place{Place::Pool};
}

void FlowFinder::leakVariablesIn(const Constant &C) {
  const auto *Global = dyn_cast<GlobalValue>(&C);
  if (Global && !isPlainData(*Global)) {
    Place Contents = variable(*Global);
    flow(only(Contents), {Place::Pool});
    flow(only({Place::Pool}), Contents);
  } else if (!Global && !isa<BlockAddress>(C)) {
    for (const Value *Part : C.operands())
      leakVariablesIn(*cast<Constant>(Part));
  }
}

void FlowFinder::findLeaks() {
  for (const Instruction &I : instructions(F)) {
    if (isa<AllocaInst>(I) &&
        none_of(I.uses(), [](const Use &U) { return leaksAddress(U); }))
      Locals.try_emplace(&I);
    for (const Use &U : I.operands()) {
      const auto *C = dyn_cast<Constant>(U);
      if (C && !isa<ConstantData>(C) &&
          (!pointsIntoGlobal(*C) || leaksAddress(U)))
        leakVariablesIn(*C);
    }
  }
}

Sources FlowFinder::sourcesOf(const Value &V) {
  if (isa<ConstantData, BlockAddress>(V))
    return {};
  if (!isa<Constant>(V))
    return Derived.lookup(&V);

  const auto *Global = dyn_cast<GlobalValue>(&V);
  if (!Global)
    return sourcesOfOperands(cast<Constant>(V));
  // What C declares as an array may be a label in assembly.
  bool MayBeCode = !isa<GlobalVariable>(Global) ||
                   Global->isDeclarationForLinker() || Global->hasSection();
  std::optional<uint64_t> Symbol;
  if (MayBeCode && !Global->isThreadLocal())
    Symbol = Name(*Global);
  return only(Symbol ? Place{Place::Address, *Symbol} : Place{Place::Pool});
}

Sources FlowFinder::sourcesOfOperands(const User &U) {
  Sources All;
  // The stack may hold generated code. An integer may have been copied by
  // comparisons alone, which pass nothing on.
  if (isa<AllocaInst>(U) || Operator::getOpcode(&U) == Instruction::IntToPtr)
    All = only({Place::Pool});
  if (becomesANumber(U))
    flow(sourcesOf(*U.getOperand(0)), {Place::Pool});
  const auto *Call = dyn_cast<CallBase>(&U);
  for (const Value *Operand : Call ? Call->args() : U.operands())
    All |= sourcesOf(*Operand);
  return All;
}

Sources FlowFinder::load(const Value &Pointer) {
  SmallVector<const Value *> Objects;
  getUnderlyingObjects(&Pointer, Objects, nullptr, /*MaxLookup=*/0);
  Sources All;
  for (const Value *Object : Objects) {
    const auto *Global = dyn_cast<GlobalValue>(Object);
    if (auto Local = Locals.find(Object); Local != Locals.end())
      All |= Local->second;
    else if (!Global || !isPlainData(*Global))
      All |= only(Global ? variable(*Global) : Place{Place::Pool});
  }
  return All;
}

void FlowFinder::store(const Sources &From, const Value &Pointer) {
  if (From.empty())
    return;
  SmallVector<const Value *> Objects;
  getUnderlyingObjects(&Pointer, Objects, nullptr, /*MaxLookup=*/0);
  for (const Value *Object : Objects) {
    const auto *Global = dyn_cast<GlobalValue>(Object);
    if (auto Local = Locals.find(Object); Local != Locals.end())
      Changed |= Local->second |= From;
    else
      flow(From, Global ? variable(*Global) : Place{Place::Pool});
  }
}

void FlowFinder::visitOpaque(const Instruction &I, bool TouchesMemory) {
  Sources Inputs = sourcesOfOperands(I);
  if (TouchesMemory) {
    flow(Inputs, {Place::Pool});
    Inputs |= only({Place::Pool});
  }
  derive(I, Inputs);
}

void FlowFinder::visitCall(const CallBase &Call) {
  if (isOnlyAnAnnotation(Call))
    return;
  if (const auto *Copy = dyn_cast<MemTransferInst>(&Call))
    return store(load(*Copy->getRawSource()), *Copy->getRawDest());
  if (const auto *Fill = dyn_cast<MemSetInst>(&Call))
    return store(sourcesOf(*Fill->getValue()), *Fill->getRawDest());
  if (isa<VAStartInst>(Call))
    return flow(only({Place::Parameter, 0, Place::AnySlot}), {Place::Pool});
  if (isa<IntrinsicInst>(Call))
    return visitOpaque(Call, Call.mayReadOrWriteMemory() ||
                                 Call.getType()->isPointerTy());
  // An empty statement is a barrier, and can only hand its inputs back.
  if (const auto *Assembly = dyn_cast<InlineAsm>(Call.getCalledOperand()))
    return visitOpaque(Call, !Assembly->getAsmString().empty() ||
                                 Assembly->getConstraintString().find('*') !=
                                     std::string::npos);

  Place Argument{Place::IndirectArgument}, Result{Place::IndirectResult};
  if (const auto *Callee = dyn_cast<GlobalValue>(Call.getCalledOperand())) {
    std::optional<uint64_t> Symbol = Name(*Callee);
    // The backend made instructions of it.
    if (!Symbol)
      return visitOpaque(Call, true);
    Argument = {Place::Argument, *Symbol};
    Result = {Place::Result, *Symbol};
  } else {
    flow(sourcesOf(*Call.getCalledOperand()), {Place::Callee});
  }

  SlotCounter Slots;
  for (const Use &Passed : Call.args()) {
    unsigned Number = Call.getArgOperandNo(&Passed);
    Argument.Slot =
        Slots.next(*Passed->getType(),
                   Call.isByValArgument(Number) ||
                       Call.paramHasAttr(Number, Attribute::StructRet));
    flow(sourcesOf(*Passed), Argument);
  }
  derive(Call, only(Result));
}

void FlowFinder::visit(const Instruction &I) {
  if (const auto *Call = dyn_cast<CallBase>(&I))
    visitCall(*Call);
  else if (const auto *Load = dyn_cast<LoadInst>(&I))
    derive(I, load(*Load->getPointerOperand()));
  else if (const auto *Store = dyn_cast<StoreInst>(&I))
    store(sourcesOf(*Store->getValueOperand()), *Store->getPointerOperand());
  else if (isa<ReturnInst>(I))
    flow(sourcesOfOperands(I), {Place::Return});
  else if (!isa<CmpInst>(I) && !I.getType()->isVoidTy())
    visitOpaque(I, I.mayReadOrWriteMemory() || I.isEHPad());
}

std::vector<FunctionFacts::Flow> FlowFinder::run() {
  findLeaks();
  SlotCounter Slots;
  for (const Argument &Parameter : F.args())
    derive(Parameter, only({Place::Parameter, 0,
                            Slots.next(*Parameter.getType(),
                                       Parameter.hasByValAttr() ||
                                           Parameter.hasStructRetAttr())}));
  do {
    Changed = false;
    for (const Instruction &I : instructions(F))
      visit(I);
  } while (Changed);

  std::vector<FunctionFacts::Flow> Flows;
  for (const auto &[To, From] : Sinks)
    for (unsigned Source : From)
      if (To < Places[Source] || Places[Source] < To)
        Flows.push_back({Places[Source], To});
  return Flows;
}

} // namespace

std::vector<FunctionFacts::Flow> findPointerFlows(const Function &F,
                                                  SymbolNamer Name) {
  return FlowFinder(F, Name).run();
}

} // namespace sysweir
