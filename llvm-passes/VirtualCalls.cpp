// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Recognises virtual calls after optimisation, so that no marker holds that up.
//
// clang gives the load of an object's vtable pointer a name and an alias tag,
// but the optimiser may lose both, and C may call a method too. So every
// pointer that is loaded in order to be called counts as perhaps a method.

#include "VirtualCalls.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace sysweir {

static bool isVtablePointer(const Value &V) {
  // The suffixes are those of inlining, and of a load that has been moved.
  static const Regex Name("^vtable[0-9]*(\\.(i|pre)[0-9]*)*$");
  const auto *Load = dyn_cast<LoadInst>(&V);
  const MDNode *Tag = Load ? Load->getMetadata(LLVMContext::MD_tbaa) : nullptr;
  return Load &&
         ((Tag && Tag->isTBAAVtableAccess()) || Name.match(V.getName()));
}

/// The optimiser may have moved the load into a caller.
static bool isCalled(const Value &Loaded) {
  SmallSetVector<const Value *, 8> Copies;
  Copies.insert(&Loaded);
  for (size_t I = 0; I < Copies.size(); ++I) {
    for (const Use &U : Copies[I]->uses()) {
      const auto *Call = dyn_cast<CallBase>(U.getUser());
      if (Call && Call->isCallee(&U))
        return true;
      if (const Function *Callee = Call ? Call->getCalledFunction() : nullptr;
          Callee && Callee->hasLocalLinkage() &&
          U.getOperandNo() < Callee->arg_size())
        Copies.insert(Callee->getArg(U.getOperandNo()));
      else if (isa<PHINode, SelectInst, CastInst, FreezeInst>(U.getUser()))
        Copies.insert(U.getUser());
    }
  }
  return false;
}

std::optional<SlotLoad> asSlotLoad(const LoadInst &Load) {
  constexpr unsigned Bits = 64;
  const Value *Address = Load.getPointerOperand();
  if (Load.getPointerAddressSpace())
    return std::nullopt;
  APInt Offset(Bits, 0);
  const Value *Start = Address->stripAndAccumulateConstantOffsets(
                  Load.getDataLayout(), Offset, /*AllowNonInbounds=*/true),
              *Base = getUnderlyingObject(Address);
  bool IsCertain = isVtablePointer(*Base);
  // A virtual base's offset is a number, and lies before the methods.
  if (Offset.isNegative() ||
      (IsCertain && !Load.getType()->isPointerTy() && !isCalled(Load)))
    return std::nullopt;
  if (isa<AllocaInst>(Base) ||
      (isa<GlobalValue>(Base) && !Base->getName().starts_with("_ZT")) ||
      !(IsCertain || isCalled(Load)))
    return std::nullopt;
  if (Start != Base || isa<GlobalValue>(Base))
    return SlotLoad{std::nullopt, IsCertain};
  return SlotLoad{Offset.getZExtValue(), IsCertain};
}

} // namespace sysweir
