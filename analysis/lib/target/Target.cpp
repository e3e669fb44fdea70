// SPDX-License-Identifier: MIT
//
// What every architecture takes from LLVM's disassembler and its tables.

#include "Target.h"
#include "sysweir/Errors.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInstrAnalysis.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include <mutex>

using namespace llvm;

namespace sysweir {

static void registerBackends() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86Disassembler();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64Disassembler();
}

Target::Target(const Image &Program) : Program(Program) {}
Target::~Target() = default;

Expected<std::unique_ptr<Target>> Target::create(const Image &Program,
                                                 uint64_t Base) {
  static std::once_flag Registered;
  std::call_once(Registered, registerBackends);
  std::unique_ptr<Target> Result;
  StringRef Features;
  if (Program.arch() == Arch::X86_64) {
    Result = createX86Target(Program);
  } else {
    Result = createAArch64Target(Program);
    Features = "+all";
  }
  Result->LoadBase = Base;
  std::string Triple = (archName(Program.arch()) + "-unknown-linux").str();
  if (Error E = Result->initialize(Triple, Features))
    return std::move(E);
  return Result;
}

Error Target::initialize(StringRef Triple, StringRef Features) {
  std::string Problem;
  const llvm::Target *Backend = TargetRegistry::lookupTarget(Triple, Problem);
  if (!Backend)
    return failure(Problem);
  Registers.reset(Backend->createMCRegInfo(Triple));
  AsmInfo.reset(
      Backend->createMCAsmInfo(*Registers, Triple, MCTargetOptions()));
  Subtarget.reset(Backend->createMCSubtargetInfo(Triple, "", Features));
  Instructions.reset(Backend->createMCInstrInfo());
  Context = std::make_unique<MCContext>(llvm::Triple(Triple), AsmInfo.get(),
                                        Registers.get(), Subtarget.get());
  Disassembler.reset(Backend->createMCDisassembler(*Subtarget, *Context));
  Branches.reset(Backend->createMCInstrAnalysis(Instructions.get()));

  Whole.assign(Registers->getNumRegs(), NoReg);
  for (unsigned R = 1; R < Whole.size(); ++R)
    if (Reg Number = registerNumber(Registers->getName(R)); Number != NoReg)
      for (MCPhysReg Part : Registers->subregs_inclusive(R))
        Whole[Part] = Number;
  return Error::success();
}

/// Returns the instruction's size, or zero.
uint64_t Target::disassemble(uint64_t Address, MCInst &Inst) const {
  Bytes Code = Program.code(Address);
  uint64_t Size = 0;
  if (Code.empty() ||
      !Disassembler->getInstruction(Inst, Size, Code, Address, nulls()))
    return 0;
  return Size;
}

Instruction Target::decode(uint64_t Address, Clues *Found) const {
  MCInst Inst;
  Instruction Result;
  Result.Size = disassemble(Address, Inst);
  if (!Result.Size)
    return Result;

  const MCInstrDesc &Desc = describe(Inst);
  bool IsDirect =
      (Desc.isCall() || Desc.isBranch()) &&
      Branches->evaluateBranch(Inst, Address, Result.Size, Result.Target);
  if (Desc.isReturn())
    Result.What = Instruction::Return;
  else if (Desc.isCall())
    Result.What = IsDirect ? Instruction::Call : Instruction::IndirectCall;
  else if (!Desc.isBranch())
    Result.What = Instruction::Plain;
  else if (!IsDirect)
    Result.What = Instruction::IndirectJump;
  else
    Result.What = Desc.isBarrier() ? Instruction::Jump : Instruction::Branch;
  classify(Inst, Address, Result);
  if (Found)
    findClues(Inst, Address, Result, *Found);
  return Result;
}

void Target::modelUnknownStore(const MCInst &Inst, uint64_t,
                               Effects &Out) const {
  if (!describe(Inst).mayStore())
    return;
  Out.push_back({Operation::Forget, Temp0});
  Out.push_back({Operation::Overwrite, NoReg, Operand::reg(Temp0)});
}

bool Target::sets(const MCInst &Inst, StringRef Register) const {
  return any_of(describe(Inst).implicit_defs(), [&](MCPhysReg Written) {
    return Registers->getName(Written) == Register;
  });
}

void Target::addEffects(const MCInst &Inst, uint64_t Address, uint64_t Size,
                        Effects &Out) const {
  const MCInstrDesc &Desc = describe(Inst);
  if (model(Inst, Address, Size, Out) || Desc.isCall() || Desc.isReturn())
    return;

  modelUnknownStore(Inst, Address + Size, Out);
  auto Forget = [&](MCPhysReg Written) {
    for (MCPhysReg Part : Registers->subregs_inclusive(Written))
      if (Whole[Part] != NoReg)
        Out.push_back({Operation::Forget, Whole[Part]});
  };
  for (unsigned I = 0; I < Desc.getNumDefs() && I < Inst.getNumOperands(); ++I)
    if (Inst.getOperand(I).isReg() && Inst.getOperand(I).getReg())
      Forget(Inst.getOperand(I).getReg());
  for_each(Desc.implicit_defs(), Forget);
}

Effects Target::effects(uint64_t Address) const {
  MCInst Inst;
  Effects Out;
  if (uint64_t Size = disassemble(Address, Inst))
    addEffects(Inst, LoadBase + Address, Size, Out);
  return Out;
}

Effects Target::effectsOnControl(uint64_t Address) const {
  MCInst Inst;
  Effects Out;
  if (uint64_t Size = disassemble(Address, Inst)) {
    modelControl(Inst, LoadBase + Address + Size, Out);
    addEffects(Inst, LoadBase + Address, Size, Out);
  }
  return Out;
}

bool Target::choosesLastCall(uint64_t Address) const {
  Effects Steps = effects(Address);
  if (Steps.size() != 1 || Steps[0].What != Operation::Copy ||
      Steps[0].To != convention().SyscallNumber || Steps[0].A.Register != NoReg)
    return false;
  std::string Name = syscallName(Program.arch(), Steps[0].A.Immediate);
  return Name == "exit" || Name == "rt_sigreturn";
}

bool Target::movesUnseen(uint64_t Address) const {
  MCInst Inst;
  Effects Ignored;
  uint64_t Size = disassemble(Address, Inst);
  const MCInstrDesc &Desc = describe(Inst);
  return Size && !model(Inst, Address, Size, Ignored) && !Desc.isCall() &&
         !Desc.isReturn() && !Desc.isBranch() && !Desc.isCompare() &&
         decode(Address).What != Instruction::Syscall;
}

uint64_t Target::hiddenInputs(uint64_t Address) const {
  if (!movesUnseen(Address))
    return 0;
  MCInst Inst;
  disassemble(Address, Inst);
  const MCInstrDesc &Desc = describe(Inst);
  uint64_t Inputs = 0;
  auto Add = [&](MCPhysReg Read) {
    if (Whole[Read] != NoReg)
      Inputs |= regBit(Whole[Read]);
  };
  for (unsigned I = Desc.getNumDefs(); I < Inst.getNumOperands(); ++I)
    if (Inst.getOperand(I).isReg())
      Add(Inst.getOperand(I).getReg());
  for_each(Desc.implicit_uses(), Add);
  return Inputs;
}

} // namespace sysweir
