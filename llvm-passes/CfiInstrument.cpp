// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Makes an AArch64 function keep a keyed record of its control flow in x28.
//
// Every block begins with an update, a PACGA. Where ways merge, all but one
// need a patch, an XOR that makes their state the same. The unpatched edges are
// a spanning forest that takes the hottest first. Calls and returns always have
// a patch. The linker reads these instructions back, and fills in salts and the
// addresses of patch values.
//
// It runs after register allocation and block placement, takes x27 and x28,
// which must be reserved, and keeps the flags. Inline assembly has macros of
// its own, from prepareForCfi.

#include "Cfi.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/CodeGen/MachineBlockFrequencyInfo.h"
#include "llvm/CodeGen/MachineBranchProbabilityInfo.h"
#include "llvm/CodeGen/MachineDominators.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineLoopInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

using namespace llvm;

namespace sysweir {
namespace {

using Position = MachineBasicBlock::iterator;

/// The two ways out of a branch get different updates of one instruction each.
/// Where more blocks share a state, a salt tells them apart.
enum class Update : uint8_t { Plain, Sibling, Salted };

/// LLVM does not install its numbers for a target's opcodes and registers.
struct Vocabulary {
  unsigned Pacga, Movk, Adrp, Load, Eor, Trap, State, Scratch, Scratch32, Zero;

  explicit Vocabulary(const TargetSubtargetInfo &Target) {
    auto Find = [](const auto &Table, unsigned Count, StringRef Name) {
      for (unsigned I = 0; I < Count; ++I)
        if (Table.getName(I) == Name)
          return I;
      report_fatal_error("sysweir: this code generator has no " + Name, false);
    };
    auto Opcode = [&](StringRef Name) {
      const TargetInstrInfo &All = *Target.getInstrInfo();
      return Find(All, All.getNumOpcodes(), Name);
    };
    auto Register = [&](StringRef Name) {
      const TargetRegisterInfo &All = *Target.getRegisterInfo();
      return Find(All, All.getNumRegs(), Name);
    };
    Pacga = Opcode("PACGA");
    Movk = Opcode("MOVKXi");
    Adrp = Opcode("ADRP");
    Load = Opcode("LDRWui");
    Eor = Opcode("EORXrs");
    Trap = Opcode("BRK");
    State = Register("X28");
    Scratch = Register("X27");
    Scratch32 = Register("W27");
    Zero = Register("XZR");
  }
};

/// An instruction whose targets cannot each be given a patch of their own.
MachineInstr *multiwayJump(MachineBasicBlock &MBB) {
  for (MachineInstr &MI : MBB)
    if (MI.getOpcode() == TargetOpcode::INLINEASM_BR ||
        (MI.isIndirectBranch() && !MBB.succ_empty()))
      return &MI;
  return nullptr;
}

class Instrumenter {
public:
  Instrumenter(MachineFunction &MF, const Vocabulary &Words)
      : MF(MF), Words(Words), Instructions(*MF.getSubtarget().getInstrInfo()),
        Groups(MF.getNumBlockIDs()), HasParent(MF.getNumBlockIDs()),
        Updates(MF.getNumBlockIDs(), Update::Plain) {}
  void run();

private:
  struct Edge {
    MachineBasicBlock *From, *To;
    BlockFrequency Frequency;
    /// It is the only way into its target, or hotter than falling into it.
    bool IsOnlyWay, IsMainWay;
  };

  void groupTargets();
  std::vector<Edge> weighEdges();
  std::vector<Edge> leaveOutForest(std::vector<Edge> Edges);
  void patchEdge(const Edge &E);
  void instrumentBlock(MachineBasicBlock &MBB);
  void addUpdate(MachineBasicBlock &MBB, Position Before, Update Kind);
  void addPatch(MachineBasicBlock &MBB, Position Before);

  MachineFunction &MF;
  const Vocabulary &Words;
  const TargetInstrInfo &Instructions;
  /// Blocks that must be entered in one state, and which groups have their
  /// unpatched edge or may have none.
  IntEqClasses Groups;
  BitVector HasParent;
  std::vector<Update> Updates;
};

void Instrumenter::addUpdate(MachineBasicBlock &MBB, Position Before,
                             Update Kind) {
  // A line before the prologue would put a debugger's breakpoint there.
  DebugLoc Line = MBB.isEntryBlock() && Before == MBB.begin()
                      ? DebugLoc()
                      : MBB.findDebugLoc(Before);
  if (Kind == Update::Salted)
    BuildMI(MBB, Before, Line, Instructions.get(Words.Movk), Words.State)
        .addReg(Words.State)
        .addImm(0)
        .addImm(0);
  BuildMI(MBB, Before, Line, Instructions.get(Words.Pacga), Words.State)
      .addReg(Kind == Update::Sibling ? Words.Zero : Words.State)
      .addReg(Words.State);
}

void Instrumenter::addPatch(MachineBasicBlock &MBB, Position Before) {
  constexpr unsigned ShiftLeft32 = 32;
  DebugLoc Line = MBB.findDebugLoc(Before);
  BuildMI(MBB, Before, Line, Instructions.get(Words.Adrp), Words.Scratch)
      .addImm(0);
  BuildMI(MBB, Before, Line, Instructions.get(Words.Load), Words.Scratch32)
      .addReg(Words.Scratch)
      .addImm(0);
  BuildMI(MBB, Before, Line, Instructions.get(Words.Eor), Words.State)
      .addReg(Words.State)
      .addReg(Words.Scratch)
      .addImm(ShiftLeft32);
}

void Instrumenter::groupTargets() {
  SmallVector<MachineBasicBlock *> Roots = {&MF.front()};
  // Functions of one class share the state at their entries.
  const Function &F = MF.getFunction();
  if (!F.hasLocalLinkage() || F.hasAddressTaken())
    Updates[MF.front().getNumber()] = Update::Salted;
  for (MachineBasicBlock &MBB : MF) {
    // So do all landing pads.
    if (MBB.isEHPad())
      Updates[MBB.getNumber()] = Update::Salted;
    const MachineInstr *Jump = multiwayJump(MBB);
    if (!Jump)
      continue;
    for (MachineBasicBlock *Target : MBB.successors()) {
      Groups.join(Target->getNumber(), (*MBB.succ_begin())->getNumber());
      Updates[Target->getNumber()] = Update::Salted;
      // Assembly may have an update of its own before it jumps.
      if (Jump->isInlineAsm())
        Roots.push_back(Target);
    }
  }
  for (const MachineBasicBlock *Root : Roots)
    HasParent.set(Groups.findLeader(Root->getNumber()));
}

std::vector<Instrumenter::Edge> Instrumenter::weighEdges() {
  if (MF.size() == 1 && MF.front().succ_empty())
    return {};
  MachineDominatorTree Dominators(MF);
  MachineLoopInfo Loops(Dominators);
  MachineBranchProbabilityInfo Probabilities;
  MachineBlockFrequencyInfo Frequencies(MF, Probabilities, Loops);
  auto Weigh = [&](MachineBasicBlock *From, MachineBasicBlock *To) {
    return !From || !From->isSuccessor(To)
               ? BlockFrequency()
               : Frequencies.getBlockFreq(From) *
                     Probabilities.getEdgeProbability(From, To);
  };

  std::vector<Edge> Edges;
  for (MachineBasicBlock &MBB : MF) {
    if (multiwayJump(MBB)) {
      Edges.push_back(
          {&MBB, *MBB.succ_begin(), Frequencies.getBlockFreq(&MBB)});
      continue;
    }
    for (MachineBasicBlock *To : MBB.successors())
      if (!To->isEHPad())
        Edges.push_back({&MBB, To, Weigh(&MBB, To), To->pred_size() == 1,
                         Weigh(&MBB, To) > Weigh(To->getPrevNode(), To)});
  }
  return Edges;
}

/// Returns the edges that need a patch. An only way never does, which keeps a
/// patch's load out from between an exclusive load and its store.
std::vector<Instrumenter::Edge>
Instrumenter::leaveOutForest(std::vector<Edge> Edges) {
  auto Rank = [](const Edge &E) {
    return std::tuple(E.IsOnlyWay, E.Frequency.getFrequency(),
                      -E.From->getNumber(), -E.To->getNumber());
  };
  sort(Edges, [&](const Edge &A, const Edge &B) { return Rank(A) > Rank(B); });
  IntEqClasses Trees = Groups;
  BitVector HasChild(MF.getNumBlockIDs());
  std::vector<Edge> Patched;
  for (const Edge &E : Edges) {
    unsigned From = E.From->getNumber(), To = E.To->getNumber();
    // After a call the state no longer depends on the one before it.
    bool StartsAfresh =
        any_of(*E.From, [](const MachineInstr &MI) { return MI.isCall(); });
    if (HasParent.test(Groups.findLeader(To)) ||
        (!StartsAfresh && Trees.findLeader(From) == Trees.findLeader(To))) {
      Patched.push_back(E);
      continue;
    }
    HasParent.set(Groups.findLeader(To));
    if (!StartsAfresh)
      Trees.join(From, To);
    if (HasChild.test(From) && Updates[To] == Update::Plain)
      Updates[To] = Update::Sibling;
    HasChild.set(From);
  }
  return Patched;
}

void Instrumenter::patchEdge(const Edge &E) {
  MachineBasicBlock &From = *E.From, &To = *E.To;
  if (MachineInstr *Jump = multiwayJump(From))
    return addPatch(From, Jump);
  if (count_if(From.successors(), [](auto *S) { return !S->isEHPad(); }) == 1)
    return addPatch(From, From.getFirstTerminator());

  // A block for the edge alone. Just before its target it needs no jump.
  MachineBasicBlock *Between = MF.CreateMachineBasicBlock();
  MachineBasicBlock *Above = To.getPrevNode();
  bool IsFallenInto = Above && Above->isSuccessor(&To) &&
                      (Above->empty() || !Above->back().isBarrier());
  if (Above && (Above == &From || !IsFallenInto || E.IsMainWay)) {
    if (IsFallenInto && Above != &From)
      Instructions.insertUnconditionalBranch(*Above, &To, DebugLoc());
    MF.insert(To.getIterator(), Between);
    Between->setAlignment(To.getAlignment(), To.getMaxBytesForAlignment());
    To.setAlignment(Align(1));
  } else {
    MF.push_back(Between);
    Instructions.insertUnconditionalBranch(*Between, &To, DebugLoc());
  }
  From.ReplaceUsesOfBlockWith(&To, Between);
  Between->addSuccessor(&To, BranchProbability::getOne());
  for (const auto &Live : To.liveins())
    Between->addLiveIn(Live);
  addPatch(*Between, Between->begin());
}

void Instrumenter::instrumentBlock(MachineBasicBlock &MBB) {
  auto Real = make_filter_range(
      reverse(MBB), [](MachineInstr &MI) { return !MI.isMetaInstruction(); });
  SmallVector<MachineInstr *> Backwards(make_pointer_range(Real));
  // The linker must not think that it runs on into the next block.
  bool IsLast =
      all_of(MBB.successors(), std::mem_fn(&MachineBasicBlock::isEHPad));
  if (IsLast && (Backwards.empty() ||
                 !(Backwards[0]->isCall() || Backwards[0]->isReturn() ||
                   Backwards[0]->getOpcode() == Words.Trap)))
    BuildMI(&MBB, DebugLoc(), Instructions.get(Words.Trap)).addImm(1);

  // A callee returns to all its callers in one state. The next patch in the
  // block makes that this caller's own, or else an update must.
  bool PatchFollows = IsLast;
  for (MachineInstr *MI : Backwards) {
    if (MI->isCall() && !PatchFollows)
      addUpdate(MBB, std::next(Position(MI)), Update::Salted);
    if (MI->isCall() || MI->isReturn())
      addPatch(MBB, MI);
    PatchFollows |= MI->isCall() || MI->definesRegister(Words.State, nullptr);
  }
  addUpdate(MBB, MBB.SkipPHIsAndLabels(MBB.begin()), Updates[MBB.getNumber()]);
}

void Instrumenter::run() {
  SmallVector<MachineBasicBlock *> Original(make_pointer_range(MF));
  groupTargets();
  for (const Edge &E : leaveOutForest(weighEdges()))
    patchEdge(E);
  for (MachineBasicBlock *MBB : Original)
    instrumentBlock(*MBB);
}

} // namespace

bool instrumentCfi(MachineFunction &MF) {
  if (!MF.getFunction().hasFnAttribute(CfiAttribute))
    return false;
  static const Vocabulary Words(MF.getSubtarget());
  Instrumenter(MF, Words).run();
  return true;
}

} // namespace sysweir
