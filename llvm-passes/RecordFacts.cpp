// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Records what the bytes of a function do not show: which instructions are
// inline assembly and what that writes, where its indirect jumps go, which
// calls do not return, which stack slots are private, and where addresses flow.
//
// It adds labels, and a directive that fills the facts section. It adds no
// instruction and takes no register. A function that it cannot describe gets no
// facts, and so a looser policy.

#include "RecordFacts.h"
#include "PointerFlows.h"
#include "Prologue.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/MachineConstantPool.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCContext.h"
#include "llvm/Target/TargetLoweringObjectFile.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace sysweir {
namespace {

/// Its indirect calls become direct calls of assembly.
bool callsThroughThunks(const Function &F) {
  StringRef Features = F.getFnAttribute("target-features").getValueAsString();
  return Features.contains("+retpoline") || Features.contains("+lvi-cfi") ||
         Features.contains("+harden-sls-blr");
}

/// Such code jumps in ways that its flow graph does not show.
bool hasHiddenControlFlow(const Function &F) {
  return F.hasFnAttribute(Attribute::Naked) || callsThroughThunks(F) ||
         any_of(instructions(F), [](const Instruction &I) {
           const auto *Call = dyn_cast<IntrinsicInst>(&I);
           return Call && is_contained({Intrinsic::eh_sjlj_setjmp,
                                        Intrinsic::eh_sjlj_longjmp,
                                        Intrinsic::eh_return_i64},
                                       Call->getIntrinsicID());
         });
}

bool isEmpty(const MachineFunction &MF) {
  return all_of(MF, [](const MachineBasicBlock &MBB) {
    return all_of(
        MBB, [](const MachineInstr &MI) { return MI.isMetaInstruction(); });
  });
}

bool isDirectCall(const MachineInstr &MI) {
  return MI.isCall() && MI.getNumOperands() &&
         (MI.getOperand(0).isGlobal() || MI.getOperand(0).isSymbol() ||
          MI.getOperand(0).isMCSymbol());
}

/// Nothing but a comment, as in a barrier or a field's marker.
bool isBlank(const MachineInstr &Assembly) {
  StringRef Text =
      StringRef(Assembly.getOperand(InlineAsm::MIOp_AsmString).getSymbolName())
          .trim();
  return Text.empty() ||
         (Text.starts_with("/*") && Text.find("*/") + 2 == Text.size());
}

/// With its clobbers. A blank statement hands back what it was given.
uint32_t outputsOf(const MachineInstr &Assembly) {
  const TargetRegisterInfo &Registers =
      *Assembly.getMF()->getSubtarget().getRegisterInfo();
  uint32_t Outputs = 0;
  for (const MachineOperand &Output : Assembly.all_defs()) {
    if (isBlank(Assembly) && (Output.isTied() || Output.isDead()))
      continue;
    for (MCPhysReg Whole : Registers.superregs_inclusive(Output.getReg()))
      if (unsigned Number = Registers.getDwarfRegNum(Whole, /*isEH=*/false);
          Number < 32)
        Outputs |= 1U << Number;
  }
  return Outputs;
}

class Recorder {
public:
  explicit Recorder(MachineFunction &MF)
      : MF(MF), Instructions(*MF.getSubtarget().getInstrInfo()) {}
  void run();

private:
  uint64_t indexOf(const MCSymbol *Symbol) {
    return Symbols.insert({Symbol, Symbols.size()}).first->second;
  }
  uint64_t indexOf(const GlobalValue &Global) {
    return indexOf(symbolOf(Global));
  }
  const MCSymbol *symbolOf(const GlobalValue &Global) const;
  void recordJump(MachineInstr &From, bool IsAssembly);
  uint64_t label(MachineBasicBlock &MBB, MachineBasicBlock::iterator Before);
  void noteUsed(const Constant &C);
  void noteOperands(const MachineInstr &MI);
  void recordControlFlow(MachineBasicBlock &MBB);
  void recordPrivateSlots();
  void recordFlows();
  std::string directives() const;

  MachineFunction &MF;
  const TargetInstrInfo &Instructions;
  FunctionFacts Facts;
  MapVector<const MCSymbol *, uint64_t> Symbols;
  DenseMap<const MachineBasicBlock *, uint64_t> BlockLabels;
  SmallPtrSet<const GlobalValue *, 16> Used;
  /// Whose address an instruction loads, other than as a direct call's target.
  SetVector<const MCSymbol *> Loaded;
};

uint64_t Recorder::label(MachineBasicBlock &MBB,
                         MachineBasicBlock::iterator Before) {
  // Unlike a temporary symbol, this one keeps a name for the directives to use.
  MCSymbol *Symbol = MF.getContext().getOrCreateSymbol(
      ".Lsysweir" + Twine(MF.getFunctionNumber()) + "_" +
      Twine(Symbols.size()));
  BuildMI(MBB, Before, DebugLoc(),
          Instructions.get(TargetOpcode::ANNOTATION_LABEL))
      .addSym(Symbol);
  return indexOf(Symbol);
}

/// The symbol that the code uses. --wrap does not redirect a local alias.
const MCSymbol *Recorder::symbolOf(const GlobalValue &Global) const {
  const TargetMachine &TM = MF.getTarget();
  if (Global.canBenefitFromLocalAlias() && Global.isDSOLocal() &&
      TM.getRelocationModel() != Reloc::Static &&
      Global.getParent()->getPIELevel() == PIELevel::Default)
    return TM.getObjFileLowering()->getSymbolWithGlobalValueBase(&Global,
                                                                 "$local", TM);
  return TM.getSymbol(&Global);
}

void Recorder::noteUsed(const Constant &C) {
  if (const auto *Global = dyn_cast<GlobalValue>(&C))
    Used.insert(Global);
  else if (!isa<BlockAddress>(C))
    for (const Value *Part : C.operands())
      noteUsed(*cast<Constant>(Part));
}

void Recorder::noteOperands(const MachineInstr &MI) {
  for (const MachineOperand &Operand : MI.operands()) {
    if (Operand.isGlobal())
      Used.insert(Operand.getGlobal());
    if (isDirectCall(MI) || MI.isInlineAsm())
      continue;
    if (Operand.isGlobal())
      Loaded.insert(MF.getTarget().getSymbol(Operand.getGlobal()));
    // A routine of the runtime, which the IR does not mention at all.
    else if (Operand.isSymbol() &&
             StringRef(Operand.getSymbolName()) != "_GLOBAL_OFFSET_TABLE_" &&
             !StringRef(Operand.getSymbolName()).starts_with("_TLS_"))
      Facts.Flows.push_back(
          {{Place::Address, indexOf(MF.getContext().getOrCreateSymbol(
                                Operand.getSymbolName()))},
           {Place::Callee}});
  }
}

void Recorder::recordJump(MachineInstr &From, bool IsAssembly) {
  MachineBasicBlock &MBB = *From.getParent();
  FunctionFacts::Jump Jump{label(MBB, From), {}};
  for (MachineBasicBlock *Target : MBB.successors()) {
    if (IsAssembly && !Target->isInlineAsmBrIndirectTarget())
      continue;
    if (!BlockLabels.contains(Target))
      BlockLabels[Target] = label(*Target, Target->begin());
    Jump.Targets.push_back(BlockLabels[Target]);
  }
  Facts.IndirectJumps.push_back(std::move(Jump));
}

void Recorder::recordControlFlow(MachineBasicBlock &MBB) {
  MachineInstr *LastReal = nullptr;
  for (MachineInstr &MI : make_early_inc_range(MBB)) {
    if (MI.isMetaInstruction())
      continue;
    LastReal = &MI;
    MachineBasicBlock::iterator At(MI);
    if (MI.isInlineAsm()) {
      uint32_t Outputs = outputsOf(MI);
      if (isBlank(MI) && !Outputs)
        continue;
      Facts.InlineAssembly.push_back(
          {{label(MBB, At), label(MBB, std::next(At))}, Outputs});
      if (MI.getOpcode() == TargetOpcode::INLINEASM_BR)
        recordJump(MI, /*IsAssembly=*/true);
    } else if (MI.isCall() && MI.isReturn()) {
      if (!isDirectCall(MI))
        Facts.IndirectJumps.push_back({label(MBB, At), {}});
    } else if (MI.isIndirectBranch()) {
      recordJump(MI, /*IsAssembly=*/false);
    }
  }
  if (all_of(MBB.successors(), std::mem_fn(&MachineBasicBlock::isEHPad)) &&
      LastReal && LastReal->isCall() && !LastReal->isReturn())
    Facts.NoReturnCalls.push_back(label(MBB, *LastReal));
}

void Recorder::recordPrivateSlots() {
  const MachineFrameInfo &Frame = MF.getFrameInfo();
  auto Objects = seq(Frame.getObjectIndexBegin(), Frame.getObjectIndexEnd());
  // In such a frame the offsets are not from the caller's stack pointer.
  if (MF.getSubtarget().getRegisterInfo()->hasStackRealignment(MF) ||
      any_of(Objects, [&](int Object) { return Frame.getStackID(Object); }))
    return;

  // Optimisation lets variables share a slot, and leaves no plain ones anyway.
  bool SlotsAreShared = MF.getTarget().getOptLevel() != CodeGenOptLevel::None &&
                        !MF.getFunction().hasOptNone();
  for (int Object : Objects) {
    if (Frame.isDeadObjectIndex(Object) ||
        Frame.isVariableSizedObjectIndex(Object))
      continue;
    const AllocaInst *Variable =
        SlotsAreShared ? nullptr : Frame.getObjectAllocation(Object);
    bool IsPlain =
        Variable && all_of(Variable->uses(), [](const Use &U) {
          const auto *Access = cast<Instruction>(U.getUser());
          return !Access->isAtomic() &&
                 (isa<LoadInst>(Access) || Access->isLifetimeStartOrEnd() ||
                  (isa<StoreInst>(Access) &&
                   U.getOperandNo() == StoreInst::getPointerOperandIndex()));
        });
    if (IsPlain || Frame.isSpillSlotObjectIndex(Object))
      Facts.PrivateSlots.push_back({Frame.getObjectOffset(Object),
                                    uint64_t(Frame.getObjectSize(Object))});
  }
}

void Recorder::recordFlows() {
  for (const MachineBasicBlock &MBB : MF)
    for (const MachineInstr &MI : MBB.instrs())
      if (!MI.isDebugInstr())
        noteOperands(MI);
  for (const MachineConstantPoolEntry &Entry :
       MF.getConstantPool()->getConstants())
    if (!Entry.isMachineConstantPoolEntry())
      noteUsed(*Entry.Val.ConstVal);

  // Naming a symbol that the code does not use could pull it into the link.
  append_range(Facts.Flows,
               findPointerFlows(
                   MF.getFunction(),
                   [&](const GlobalValue &Global) -> std::optional<uint64_t> {
                     if (Global.isDeclarationForLinker() &&
                         !Used.contains(&Global))
                       return std::nullopt;
                     return indexOf(Global);
                   }));

  // A direct call in the IR may go through a register or the GOT.
  for (const Instruction &I : instructions(MF.getFunction())) {
    const auto *Call = dyn_cast<CallBase>(&I);
    const auto *Callee =
        Call ? dyn_cast<GlobalValue>(Call->getCalledOperand()) : nullptr;
    if (Callee && Used.contains(Callee) &&
        Loaded.remove(MF.getTarget().getSymbol(Callee)))
      Facts.Flows.push_back(
          {{Place::Address, indexOf(*Callee)}, {Place::Callee}});
  }
}

std::string Recorder::directives() const {
  EncodedFunction Unit = encodeFunction(Facts, Symbols.size());
  std::string Text;
  raw_string_ostream Out(Text);
  auto Ascii = [&](StringRef Data) {
    Out << "\n\t.ascii \"";
    for (uint8_t Byte : Data.bytes())
      Out << '\\' << char('0' + (Byte >> 6)) << char('0' + (Byte >> 3 & 7))
          << char('0' + (Byte & 7));
    Out << '"';
  };

  Out << ".pushsection " << ObjectFactsSection << ",\"e\",@progbits";
  Ascii(Unit.Head);
  Out << "\n\t.quad ";
  interleaveComma(make_first_range(Symbols), Out, [&](const MCSymbol *Symbol) {
    Symbol->print(Out, MF.getTarget().getMCAsmInfo());
  });
  Ascii(Unit.Body);
  Out << "\n\t.popsection";

  // In inline assembly a dollar would start an operand.
  return join(split(Text, '$'), "$$");
}

void Recorder::run() {
  MachineBasicBlock &Entry = MF.front();
  Facts.Anchor = label(Entry, startOf(MF));
  recordFlows();
  for (MachineBasicBlock &MBB : MF)
    recordControlFlow(MBB);
  recordPrivateSlots();
  BuildMI(Entry, startOf(MF), DebugLoc(),
          Instructions.get(TargetOpcode::INLINEASM))
      .addExternalSymbol(MF.createExternalSymbolName(directives()))
      .addImm(InlineAsm::Extra_HasSideEffects);
}

} // namespace

bool recordFacts(MachineFunction &MF) {
  Function &F = MF.getFunction();
  const TargetOptions &Options = MF.getTarget().Options;
  if (!MF.getTarget().getTargetTriple().isOSBinFormatELF() || isEmpty(MF) ||
      hasHiddenControlFlow(F) ||
      Options.BBSections != BasicBlockSection::None ||
      Options.EnableMachineFunctionSplitter)
    return false;

  // The outliner would move indirect calls away from the facts about them.
  F.addFnAttr("nooutline");
  Recorder(MF).run();
  return true;
}

} // namespace sysweir
