// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Follows libc's own pointers by the name of their field.
//
// A FILE goes wherever the application takes it, but only libc touches what is
// inside. So libc annotates such fields, and what one of them is given is all
// that it can give back. The optimiser forgets which field an address means, so
// this runs before it, and passes each value through a statement without
// instructions that names the field.

#include "PrivateFields.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace sysweir {

static constexpr StringLiteral Annotation = "sysweir.field ",
                               Stored = "/* sysweir.store ",
                               Loaded = "/* sysweir.load ", End = " */";

static CallInst *mark(Value &Pointer, StringRef Way, Place Field,
                      Instruction &Before) {
  auto *Type = FunctionType::get(Pointer.getType(), Pointer.getType(), false);
  CallInst *Marker = IRBuilder<>(&Before).CreateCall(
      InlineAsm::get(Type, (Way + Twine(Field.Number) + End).str(), "=r,0",
                     /*hasSideEffects=*/false),
      &Pointer);
  Marker->setDoesNotAccessMemory();
  Marker->setDoesNotThrow();
  Marker->addFnAttr(Attribute::WillReturn);
  return Marker;
}

void markAsStored(Use &Operand, Place Field) {
  Operand.set(
      mark(*Operand, Stored, Field, *cast<Instruction>(Operand.getUser())));
}

static void markAccesses(Value &Address, Place Field) {
  for (User *By : SmallVector<User *>(Address.users())) {
    auto *Access = cast<Instruction>(By);
    auto *Store = dyn_cast<StoreInst>(Access);
    if (isa<GetElementPtrInst>(Access)) {
      markAccesses(*Access, Field);
    } else if (isa<LoadInst>(Access) && Access->getType()->isPointerTy()) {
      CallInst *Marker = mark(*Access, Loaded, Field, *Access->getNextNode());
      Access->replaceUsesWithIf(
          Marker, [&](const Use &U) { return U.getUser() != Marker; });
    } else if (Store && Store->getValueOperand() != &Address &&
               Store->getValueOperand()->getType()->isPointerTy()) {
      markAsStored(Store->getOperandUse(0), Field);
    } else {
      Access->getContext().diagnose(DiagnosticInfoUnsupported(
          *Access->getFunction(),
          "sysweir: a private field must be a pointer that is only loaded and "
          "stored",
          Access->getDebugLoc()));
    }
  }
}

bool markPrivateFields(Module &M) {
  bool Changed = false;
  for (Function &Declared : M) {
    if (Declared.getIntrinsicID() != Intrinsic::ptr_annotation)
      continue;
    for (User *By : make_early_inc_range(Declared.users())) {
      auto *Call = cast<CallInst>(By);
      StringRef Name;
      if (!getConstantStringInfo(Call->getArgOperand(1), Name) ||
          !Name.consume_front(Annotation))
        continue;
      markAccesses(*Call, Place::field(Name));
      Call->replaceAllUsesWith(Call->getArgOperand(0));
      Call->eraseFromParent();
      Changed = true;
    }
  }
  return Changed;
}

std::optional<FieldMarker> asFieldMarker(const CallBase &Call) {
  const auto *Assembly = dyn_cast<InlineAsm>(Call.getCalledOperand());
  StringRef Text = Assembly ? StringRef(Assembly->getAsmString()) : "";
  bool IsStore = Text.consume_front(Stored);
  uint32_t Number = 0;
  if (!(IsStore || Text.consume_front(Loaded)) || !Text.consume_back(End) ||
      Text.getAsInteger(10, Number) || Call.arg_size() != 1)
    return std::nullopt;
  return FieldMarker{Place::numbered(Place::Field, Number), IsStore};
}

} // namespace sysweir
