// SPDX-License-Identifier: MIT
//
// A function that passes one of its registers on as a system call number is a
// wrapper, and so is one that passes a register on to a wrapper. Only functions
// with a site, and the callers of wrappers, are ever interpreted.

#include "solve/linked/Numbers.h"
#include "lift/linked/LinkedEnvironment.h"
#include "runtime/Musl.h"
#include "llvm/ADT/DenseSet.h"

using namespace llvm;

namespace sysweir {

Numbers::Numbers(const CodeMap &Map, const Target &Machine,
                 const LiftedProgram &Program, const CallTargets &Targets)
    : Map(Map), Machine(Machine), Program(Program),
      Callers(Program.Functions.size()),
      HasUnknownCallers(Program.Functions.size()),
      NumberRegisters(Program.Functions.size()) {
  for (const Function &F : Program.Functions)
    for (auto [Number, B] : enumerate(F.Blocks))
      if (B.isCall())
        for (const Function *Callee : Targets.of(F, B).Named)
          Callers[Callee->Index].push_back({&F, uint32_t(Number)});
  for (const Function *F : Targets.withUnknownCallers())
    HasUnknownCallers.set(F->Index);
  findWrappers();
}

const Choices *Numbers::registerAt(const Function &F, uint32_t Block, Reg R) {
  auto [Known, IsNew] = AtBlockEnd.try_emplace(F.Index);
  std::map<uint32_t, RegisterSets> &Blocks = Known->second;
  if (IsNew && !Map.isPatched(F.Entry)) {
    Interpreter(LinkedEnvironment(Map, Machine), Domain)
        .run(F, Interpreter::Paths::All,
             [&](uint32_t Number, const MachineState &S) {
               for (auto [Set, V] : zip_first(Blocks[Number], S.Registers))
                 Set = V.What == Value::Known && !(V.Set->Registers &
                                                   regBit(StackedReturnAddress))
                           ? Domain.extend(V, 4, false).Set
                           : nullptr;
             });
  }
  return Blocks[Block][R];
}

void Numbers::findWrappers() {
  SetVector<const Function *> Work;
  auto Need = [&](const Function &F, uint32_t Block, Reg R) {
    const Choices *Set = registerAt(F, Block, R);
    if (Set && (Set->Registers & ~NumberRegisters[F.Index])) {
      NumberRegisters[F.Index] |= Set->Registers;
      Work.insert(&F);
    }
  };

  for (const Function &F : Program.Functions)
    for (auto [Number, B] : enumerate(F.Blocks))
      if (B.What == Block::Syscall)
        Need(F, Number, Machine.convention().SyscallNumber);
  while (!Work.empty()) {
    const Function *Wrapper = Work.pop_back_val();
    for (CallSite Site : Callers[Wrapper->Index])
      for (Reg R : registersIn(NumberRegisters[Wrapper->Index]))
        Need(*Site.Caller, Site.Block, R);
  }
}

const Choices *Numbers::substitute(const Choices *Set, const Function &F,
                                   const Context &Outer) {
  if (!Set || !Set->Registers)
    return Set;
  Choices Result{Set->Constants};
  for (auto [R, Passed] :
       zip_equal(registersIn(NumberRegisters[F.Index]), Outer)) {
    if (!(Set->Registers & regBit(R)))
      continue;
    if (!Passed)
      return nullptr;
    append_range(Result.Constants, Passed->Constants);
  }
  return Domain.known(std::move(Result)).Set;
}

Numbers::Constants Numbers::fromAnyCaller(const Choices *Set,
                                          const Function &F) {
  Constants Result;
  SmallVector<std::pair<const Choices *, const Function *>> Work = {{Set, &F}};
  DenseSet<std::pair<const Function *, unsigned>> Seen;
  while (!Work.empty()) {
    auto [Some, In] = Work.pop_back_val();
    Result.IsOpen |=
        !Some || (Some->Registers && HasUnknownCallers.test(In->Index));
    if (!Some)
      continue;
    append_range(Result.Known, Some->Constants);
    for (Reg R : registersIn(Some->Registers))
      if (Seen.insert({In, R}).second)
        for (CallSite Site : Callers[In->Index])
          Work.emplace_back(registerAt(*Site.Caller, Site.Block, R),
                            Site.Caller);
  }
  return Result;
}

Context Numbers::unknownContext(const Function &F) const {
  return Context(popcount(NumberRegisters[F.Index]));
}

Context Numbers::contextOfCall(const Function &Caller, const Context &Outer,
                               uint32_t Block, const Function &Callee) {
  Context Inner;
  for (Reg R : registersIn(NumberRegisters[Callee.Index]))
    Inner.push_back(substitute(registerAt(Caller, Block, R), Caller, Outer));
  return Inner;
}

const Choices *Numbers::atSite(const Function &F, const Context &Outer,
                               uint32_t Block) {
  const CallingConvention &ABI = Machine.convention();
  if (const Choices *Set = registerAt(F, Block, ABI.SyscallNumber))
    return substitute(Set, F, Outer);

  for (const Function &Sender : Program.Functions) {
    if (!is_contained(Sender.Mentions, &F) ||
        !musl::is(musl::SendsNumber, Map, Sender.Entry) ||
        !musl::is(musl::ReceivesNumber, Map, F.Entry))
      continue;
    Constants Sent =
        fromAnyCaller(Domain.entryRegister(ABI.Arguments[0]).Set, Sender);
    return Sent.IsOpen ? nullptr : Domain.known({std::move(Sent.Known)}).Set;
  }
  return nullptr;
}

Numbers::Constants Numbers::constantsAt(const Function &F, uint32_t Block,
                                        Reg R) {
  return fromAnyCaller(registerAt(F, Block, R), F);
}

} // namespace sysweir
