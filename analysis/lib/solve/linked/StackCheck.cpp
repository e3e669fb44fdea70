// SPDX-License-Identifier: MIT
//
// Looks at all code that the compiler does not vouch for: wherever it returns,
// the stack pointer and the return address must be those it was called with.
// Coroutines, retpolines and home-made longjmps fail that. Nor is such code
// trusted to restore the callee-saved registers.

#include "solve/linked/StackCheck.h"
#include "lift/linked/LinkedEnvironment.h"
#include "runtime/Musl.h"

using namespace llvm;

namespace sysweir {

static bool assemblyTouchesStack(const Target &Machine,
                                 const FunctionFacts &Facts) {
  const CallingConvention &ABI = Machine.convention();
  for (Range Assembly : Facts.InlineAssembly) {
    for (uint64_t Address = Assembly.Begin; Address < Assembly.End;) {
      Instruction I = Machine.decode(Address);
      if (I.What == Instruction::Return ||
          I.What == Instruction::IndirectJump ||
          any_of(Machine.effects(Address), [&](const Operation &Step) {
            return Step.To == ABI.StackPointer;
          }))
        return true;
      if (!I.Size)
        break;
      Address += I.Size;
    }
  }
  return false;
}

static bool isSuspect(const CodeMap &Map, const Target &Machine,
                      const Function &F, bool IsCalled) {
  if (F.Compiled)
    return assemblyTouchesStack(Machine, F.Compiled->facts());
  // A label that nothing calls is looked at with the function that holds it.
  if (Map.sizedFunctionAt(F.Entry) && !Map.startsFunction(F.Entry) && !IsCalled)
    return false;
  // Nothing called the entry point.
  return F.Entry != Map.image().entry() &&
         !musl::is(musl::Sigsetjmp, Map, F.Entry);
}

std::string findStackSwitch(const CodeMap &Map, const Target &Machine,
                            const LiftedProgram &Program) {
  const CallingConvention &ABI = Machine.convention();
  ValueDomain Domain;
  auto Problem = [&](const Block &B, const MachineState &S) -> StringRef {
    const Value &Stack = S.Registers[ABI.StackPointer];
    bool Returns =
        B.What == Block::Return ||
        (B.What == Block::TailCall && (!B.Callee || B.Callee->Returns));
    if ((Returns || B.What == Block::UnresolvedJump) && !Stack.isOnStack())
      return "switches to another stack";
    if (!Returns)
      return "";

    const MachineState::Slot *Stacked = S.slotAt(ABI.EntryStackOffset);
    Value Address = ABI.ReturnAddress == StackedReturnAddress && Stacked
                        ? Stacked->Held
                        : S.Registers[ABI.ReturnAddress];
    // A loop that probes a large frame hides how deep the stack is, and with
    // that what is loaded from it.
    bool IsExact = Stack.What == Value::Frame;
    if (IsExact && (Stack.Offset != ABI.EntryStackOffset ||
                    Address != Domain.entryRegister(ABI.ReturnAddress)))
      return "may return to somewhere other than its caller";
    return "";
  };

  std::string Found;
  for (const Function &F : Program.Functions) {
    if (!isSuspect(Map, Machine, F, Program.CalledWithoutFacts.contains(&F)))
      continue;
    Interpreter(LinkedEnvironment(Map, Machine), Domain)
        .run(F, Interpreter::Paths::Certain,
             [&](uint32_t Number, const MachineState &S) {
               const Block &B = F.Blocks[Number];
               if (StringRef Why = Problem(B, S); Found.empty() && !Why.empty())
                 Found = Map.describe(B.Last) + " " + Why.str();
             });
    if (!Found.empty())
      break;
  }
  return Found;
}

void findUnsavedRegisters(const CodeMap &Map, const Target &Machine,
                          LiftedProgram &Program) {
  const CallingConvention &ABI = Machine.convention();
  ValueDomain Domain;
  // What one function fails to save, its callers may not either.
  for (bool Grew = true; std::exchange(Grew, false);) {
    for (Function &F : Program.Functions) {
      if (F.Compiled || !isSuspect(Map, Machine, F, /*IsCalled=*/true))
        continue;
      uint64_t Unsaved = F.Unsaved;
      Interpreter(LinkedEnvironment(Map, Machine), Domain)
          .run(F, Interpreter::Paths::Certain,
               [&](uint32_t Number, const MachineState &S) {
                 const Block &B = F.Blocks[Number];
                 if (B.What == Block::TailCall && B.Callee)
                   Unsaved |= B.Callee->Unsaved;
                 if ((B.What != Block::Return && B.What != Block::TailCall) ||
                     S.Registers[ABI.StackPointer].What != Value::Frame)
                   return;
                 for (Reg R : registersIn(ABI.CalleeSaved))
                   if (S.Registers[R] != Domain.entryRegister(R))
                     Unsaved |= regBit(R);
               });
      Grew |= std::exchange(F.Unsaved, Unsaved) != Unsaved;
    }
  }
}

} // namespace sysweir
