// SPDX-License-Identifier: MIT
//
// What every architecture takes from LLVM's disassembler and its tables.

#include "target/Target.h"
#include "sysweir/Errors.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInstPrinter.h"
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
  bool IsIntel = Program.arch() == Arch::X86_64;
  Printer.reset(Backend->createMCInstPrinter(
      llvm::Triple(Triple), IsIntel, *AsmInfo, *Instructions, *Registers));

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

Instruction Target::decode(uint64_t Address, AddressHints *Found) const {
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
    findAddressHints(Inst, Address, Result, *Found);
  return Result;
}

bool Target::sets(const MCInst &Inst, StringRef Register) const {
  return any_of(describe(Inst).implicit_defs(), [&](MCPhysReg Written) {
    return Registers->getName(Written) == Register;
  });
}

std::string Target::print(const MCInst &Inst) const {
  std::string Text;
  raw_string_ostream Out(Text);
  Printer->printInst(&Inst, /*Address=*/0, /*Annot=*/"", *Subtarget, Out);
  return Text;
}

StringRef Target::className(const MCOperandInfo &Info) const {
  if (Info.RegClass < 0 || Info.isLookupPtrRegClass())
    return "";
  return Registers->getRegClassName(&Registers->getRegClass(Info.RegClass));
}

/// An operand may be a part of an integer register, or several of them.
uint64_t Target::partsOf(MCPhysReg Register) const {
  uint64_t Parts = 0;
  if (Register)
    for (MCPhysReg Part : Registers->subregs_inclusive(Register))
      if (Whole[Part] != NoReg)
        Parts |= regBit(Whole[Part]);
  return Parts;
}

uint64_t Target::inputsOf(const MCInst &Inst) const {
  const MCInstrDesc &Desc = describe(Inst);
  uint64_t Inputs = 0;
  for (unsigned I = Desc.getNumDefs(); I < Inst.getNumOperands(); ++I)
    if (Inst.getOperand(I).isReg())
      Inputs |= partsOf(Inst.getOperand(I).getReg());
  for (MCPhysReg Read : Desc.implicit_uses())
    Inputs |= partsOf(Read);
  return Inputs;
}

uint64_t Target::registersByDwarf(uint32_t Numbers) const {
  uint64_t Found = 0;
  for (; Numbers; Numbers &= Numbers - 1)
    if (auto R = Registers->getLLVMRegNum(countr_zero(Numbers), /*isEH=*/false))
      Found |= partsOf(*R);
  return Found;
}

void Target::addEffects(const MCInst &Inst, uint64_t Address, uint64_t Size,
                        Effects &Out) const {
  const MCInstrDesc &Desc = describe(Inst);
  if (model(Inst, Address, Size, Out) || Desc.isCall() || Desc.isReturn())
    return;

  // The tables leave mayStore out where they give side effects instead.
  if ((Desc.mayStore() || Desc.hasUnmodeledSideEffects()) && !Desc.isBranch() &&
      !modelUnknownStore(Inst, Address + Size, Out)) {
    for (Reg Input : registersIn(inputsOf(Inst)))
      Out.push_back({Operation::Scatter, NoReg, Operand::reg(Input)});
    if (Desc.mayStore())
      Out.push_back({Operation::Scatter, NoReg, Operand::reg(Unknowable)});
  }

  uint64_t Outputs = unlistedOutputs(Inst, Address);
  for (unsigned I = 0; I < Desc.getNumDefs() && I < Inst.getNumOperands(); ++I)
    if (Inst.getOperand(I).isReg())
      Outputs |= partsOf(Inst.getOperand(I).getReg());
  for (MCPhysReg Written : Desc.implicit_defs())
    Outputs |= partsOf(Written);
  for (Reg Output : registersIn(Outputs))
    Out.push_back({Operation::Forget, Output});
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
  return Size && !model(Inst, LoadBase + Address, Size, Ignored) &&
         !Desc.isCall() && !Desc.isReturn() && !Desc.isBranch() &&
         !Desc.isCompare() && decode(Address).What != Instruction::Syscall;
}

uint64_t Target::hiddenInputs(uint64_t Address) const {
  if (!movesUnseen(Address))
    return 0;
  MCInst Inst;
  disassemble(Address, Inst);
  return inputsOf(Inst);
}

} // namespace sysweir
