// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// What the cfi layer needs of the IR: marked functions, instrumented assembly,
// and few tail calls.
//
// A tail callee returns for its caller, so the two must return in one state.
// Through free() and memcpy() that would soon join most of a program. Only the
// tail calls of a possible loop stay, because a stack might not hold those.

#include "Cfi.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace sysweir {

static constexpr StringLiteral Macros =
#include "sysweir/CfiMacros.inc"
    ;
static constexpr StringLiteral End = "\nsysweir_cfi_end\n";

StringRef withoutCfiMacros(StringRef Assembly) {
  if (Assembly.consume_front(Macros))
    Assembly.consume_back(End);
  return Assembly;
}

/// Assembly that counts its own instructions, as in "b.ne .-8", must stay as it
/// is. The link then works without its links, or says why not.
static std::string instrumented(StringRef Assembly) {
  static const Regex Counts(
      "(^|[[:space:],(])\\.[[:space:]]*[-+][[:space:]]*[0-9(]|"
      "(^|[[:space:];:])(b|bl|b\\.?[a-z][a-z]|[ct]bn?z[^;\n]*,)"
      "[[:space:]]+#?[-+]?[0-9]+[[:space:]]*(;|\n|$)");
  return Counts.match(Assembly) ? (Macros + End + Assembly).str()
                                : (Macros + Assembly + End).str();
}

/// Branches within a statement keep its state, and may be an exclusive loop,
/// which the load of a patch could keep from ever succeeding.
static void instrumentAssembly(CallBase &Call) {
  static const Regex Leaves(
      "(^|[^[:alnum:]_])(svc|bl|blr|br|ret)([^[:alnum:]_]|$)");
  const auto *Old = cast<InlineAsm>(Call.getCalledOperand());
  if (Call.getFunction()->hasFnAttribute(Attribute::Naked) ||
      Leaves.match(Old->getAsmString()))
    Call.setCalledOperand(InlineAsm::get(
        Old->getFunctionType(), instrumented(Old->getAsmString()),
        Old->getConstraintString(), Old->hasSideEffects(), Old->isAlignStack(),
        Old->getDialect(), Old->canThrow()));
}

static const Function *calleeOf(const CallInst &Call) {
  return dyn_cast<Function>(
      Call.getCalledOperand()->stripPointerCastsAndAliases());
}

static SmallVector<CallInst *> possibleTailCalls(Function &F) {
  SmallVector<CallInst *> Calls;
  for (BasicBlock &Block : F) {
    if (Block.getTerminator()->getNumSuccessors() > 1)
      continue;
    for (Instruction &I : drop_begin(reverse(Block))) {
      auto *Call = dyn_cast<CallInst>(&I);
      if (!Call || isAssumeLikeIntrinsic(Call))
        continue;
      if (Call->isTailCall() && !Call->isInlineAsm())
        Calls.push_back(Call);
      break;
    }
  }
  return Calls;
}

static void limitTailCalls(Module &M) {
  DenseMap<const Function *, SmallVector<CallInst *>> MayLoop;
  for (Function &F : M)
    if (!F.isDeclaration())
      MayLoop[&F] = possibleTailCalls(F);
  auto Continues = [&](const CallInst *Call) {
    return !calleeOf(*Call) || MayLoop.contains(calleeOf(*Call));
  };

  for (bool Shrunk = true; std::exchange(Shrunk, false);)
    for (const Function &F : M)
      if (auto It = MayLoop.find(&F);
          It != MayLoop.end() && none_of(It->second, Continues))
        Shrunk = MayLoop.erase(&F);

  for (Function &F : M) {
    if (F.isDeclaration())
      continue;
    if (!MayLoop.contains(&F))
      F.addFnAttr("disable-tail-calls", "true");
    for (CallInst *Call : MayLoop.lookup(&F))
      if (!Continues(Call) && !Call->isMustTailCall())
        Call->setTailCallKind(CallInst::TCK_NoTail);
  }
}

void prepareForCfi(Module &M) {
  // Bitcode may be compiled a second time.
  if (StringRef(M.getModuleInlineAsm()).contains(CfiMarkerSection))
    return;
  M.setModuleInlineAsm(instrumented(M.getModuleInlineAsm()));
  for (Function &F : M) {
    if (!F.isDeclaration())
      F.addFnAttr(CfiAttribute);
    for (Instruction &I : instructions(F))
      if (auto *Call = dyn_cast<CallBase>(&I); Call && Call->isInlineAsm())
        instrumentAssembly(*Call);
  }
  limitTailCalls(M);
}

} // namespace sysweir
