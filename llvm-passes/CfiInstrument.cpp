// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Makes an AArch64 function keep a keyed record of its control flow in x28.
//
// Every block has a state of its own. One way into it has an update, a PACGA,
// and each other a patch, an XOR that gives the same state. The updated edges
// are a spanning forest that takes the hottest first. Calls and returns always
// have a patch. The linker reads these instructions back, and fills in salts
// and the addresses of patch values.
//
// It runs after register allocation and block placement, takes x27 and x28,
// which must be reserved, and keeps the flags. Inline assembly has macros of
// its own, from prepareForCfi.

#include "Cfi.h"
#include "Prologue.h"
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

/// Nothing in it but our own instructions touches x27 or x28.
bool isSelfContained(const MachineBasicBlock &MBB) {
  return !MBB.succ_empty() && none_of(MBB, [](const MachineInstr &MI) {
    return MI.isCall() || MI.isInlineAsm() || MI.isIndirectBranch();
  });
}

class Instrumenter {
public:
  Instrumenter(MachineFunction &MF, const Vocabulary &Words)
      : MF(MF), Words(Words), Instructions(*MF.getSubtarget().getInstrInfo()),
        Groups(MF.getNumBlockIDs()), HasParent(MF.getNumBlockIDs()),
        IsMerge(MF.getNumBlockIDs()),
        Updates(MF.getNumBlockIDs(), Update::Plain),
        Falling(MF.getNumBlockIDs()) {}
  void run();

private:
  struct Edge {
    MachineBasicBlock *From, *To;
    BlockFrequency Frequency;
    bool IsOnlyWay = false, FallsThrough = false;
    enum : uint8_t { Nothing, Updated, Patched, PatchedFromX27 } Change = {};
    /// It then loads x27 for a later edge.
    bool Loads = false;
  };

  void groupTargets();
  void weighEdges(MachineLoopInfo &Loops);
  void chooseForest();
  void keepPatchesLoaded(const MachineLoopInfo &Loops);
  std::pair<MachineBasicBlock *, Position> placeOn(const Edge &E);
  void instrumentEdge(const Edge &E);
  void instrumentBlock(MachineBasicBlock &MBB);
  void addUpdate(MachineBasicBlock &MBB, Position Before, Update Kind);
  void addLoad(MachineBasicBlock &MBB, Position Before);
  void addXor(MachineBasicBlock &MBB, Position Before);

  MachineFunction &MF;
  const Vocabulary &Words;
  const TargetInstrInfo &Instructions;
  std::vector<Edge> Edges;
  /// Blocks that must be entered in one state, and which groups have their
  /// unpatched edge or may have none.
  IntEqClasses Groups;
  BitVector HasParent;
  /// The blocks whose update is on that edge, so that patches skip it. Any
  /// other begins with its own, which keeps one between a patch and each call.
  BitVector IsMerge;
  std::vector<Update> Updates;
  /// How often the block above falls into each.
  std::vector<BlockFrequency> Falling;
};

void Instrumenter::addUpdate(MachineBasicBlock &MBB, Position Before,
                             Update Kind) {
  // A line before the prologue would put a debugger's breakpoint there.
  DebugLoc Line = MBB.isEntryBlock() && Before == startOf(MF)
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

void Instrumenter::addLoad(MachineBasicBlock &MBB, Position Before) {
  DebugLoc Line = MBB.findDebugLoc(Before);
  BuildMI(MBB, Before, Line, Instructions.get(Words.Adrp), Words.Scratch)
      .addImm(0);
  BuildMI(MBB, Before, Line, Instructions.get(Words.Load), Words.Scratch32)
      .addReg(Words.Scratch)
      .addImm(0);
}

void Instrumenter::addXor(MachineBasicBlock &MBB, Position Before) {
  constexpr unsigned ShiftLeft32 = 32;
  BuildMI(MBB, Before, MBB.findDebugLoc(Before), Instructions.get(Words.Eor),
          Words.State)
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
  for (const MachineBasicBlock &MBB : drop_begin(MF))
    IsMerge[MBB.getNumber()] = MBB.pred_size() > 1 && isSelfContained(MBB) &&
                               !MBB.hasAddressTaken() &&
                               Updates[MBB.getNumber()] != Update::Salted;
}

void Instrumenter::weighEdges(MachineLoopInfo &Loops) {
  MachineBranchProbabilityInfo Probabilities;
  MachineBlockFrequencyInfo Frequencies(MF, Probabilities, Loops);
  for (MachineBasicBlock &MBB : MF) {
    BlockFrequency Whole = Frequencies.getBlockFreq(&MBB);
    if (multiwayJump(MBB)) {
      Edges.push_back({&MBB, *MBB.succ_begin(), Whole});
      continue;
    }
    for (MachineBasicBlock *To : MBB.successors()) {
      if (To->isEHPad())
        continue;
      Edges.push_back({&MBB, To,
                       Whole * Probabilities.getEdgeProbability(&MBB, To),
                       To->pred_size() == 1, MBB.isLayoutSuccessor(To)});
      if (Edges.back().FallsThrough)
        Falling[To->getNumber()] = Edges.back().Frequency;
    }
  }
}

/// An only way needs no patch, which keeps a patch's load out from between an
/// exclusive load and its store.
void Instrumenter::chooseForest() {
  auto Rank = [](const Edge &E) {
    return std::tuple(E.IsOnlyWay, E.Frequency.getFrequency(),
                      -E.From->getNumber(), -E.To->getNumber());
  };
  sort(Edges, [&](const Edge &A, const Edge &B) { return Rank(A) > Rank(B); });
  IntEqClasses Trees = Groups;
  BitVector HasChild(MF.getNumBlockIDs());
  for (Edge &E : Edges) {
    unsigned From = E.From->getNumber(), To = E.To->getNumber();
    if (From == To && IsMerge[To])
      continue;
    // After a call the state no longer depends on the one before it.
    bool StartsAfresh =
        any_of(*E.From, [](const MachineInstr &MI) { return MI.isCall(); });
    if (HasParent.test(Groups.findLeader(To)) ||
        (!StartsAfresh && Trees.findLeader(From) == Trees.findLeader(To))) {
      E.Change = Edge::Patched;
      continue;
    }
    if (IsMerge[To])
      E.Change = Edge::Updated;
    HasParent.set(Groups.findLeader(To));
    // A callee returns to all its callers in one state.
    if (StartsAfresh)
      Updates[To] = Update::Salted;
    else
      Trees.join(From, To);
    if (HasChild.test(From) && Updates[To] == Update::Plain)
      Updates[To] = Update::Sibling;
    HasChild.set(From);
  }
}

/// A loop keeps the value of its hottest patch in x27, if loading that on the
/// ways in and after its other patches costs less. No other register would do:
/// an attacker could fill it, and jump to the XOR.
void Instrumenter::keepPatchesLoaded(const MachineLoopInfo &Loops) {
  std::vector<SmallVector<Edge *, 2>> Into(MF.getNumBlockIDs());
  for (Edge &E : Edges)
    Into[E.To->getNumber()].push_back(&E);

  for (const MachineLoop *Loop : Loops.getLoopsInPreorder()) {
    if (!Loop->isInnermost() || !IsMerge[Loop->getHeader()->getNumber()] ||
        !all_of(make_pointee_range(Loop->blocks()), isSelfContained))
      continue;
    SmallVector<Edge *> Losing;
    Edge *Hottest = nullptr;
    for (const MachineBasicBlock *MBB : Loop->blocks()) {
      for (Edge *E : Into[MBB->getNumber()]) {
        bool Enters = !Loop->contains(E->From);
        if (!Enters && E->Change != Edge::Patched)
          continue;
        if (!Enters && (!Hottest || E->Frequency > Hottest->Frequency))
          std::swap(E, Hottest);
        if (E)
          Losing.push_back(E);
      }
    }
    BlockFrequency Lost;
    for (const Edge *E : Losing)
      Lost += E->Frequency;
    if (!Hottest || Hottest->Frequency <= Lost)
      continue;
    Hottest->Change = Edge::PatchedFromX27;
    for (Edge *E : Losing)
      E->Loads = true;
  }
}

/// Where an instruction runs for this edge alone.
std::pair<MachineBasicBlock *, Position> Instrumenter::placeOn(const Edge &E) {
  MachineBasicBlock &From = *E.From, &To = *E.To;
  if (MachineInstr *Jump = multiwayJump(From))
    return {&From, Jump};
  if (count_if(From.successors(), [](auto *S) { return !S->isEHPad(); }) == 1)
    return {&From, From.getFirstTerminator()};

  // Just before its target a new block needs no jump.
  MachineBasicBlock *Between = MF.CreateMachineBasicBlock();
  MachineBasicBlock *Above = To.getPrevNode();
  bool IsFallenInto = Above && Above->isSuccessor(&To) &&
                      (Above->empty() || !Above->back().isBarrier());
  if (Above && (Above == &From || !IsFallenInto ||
                E.Frequency > Falling[To.getNumber()])) {
    if (IsFallenInto && Above != &From)
      Instructions.insertUnconditionalBranch(*Above, &To, DebugLoc());
    MF.insert(To.getIterator(), Between);
    Between->setAlignment(To.getAlignment(), To.getMaxBytesForAlignment());
    To.setAlignment(Align(1));
    Falling[To.getNumber()] = E.Frequency;
  } else {
    MF.push_back(Between);
    Instructions.insertUnconditionalBranch(*Between, &To, DebugLoc());
  }
  From.ReplaceUsesOfBlockWith(&To, Between);
  Between->addSuccessor(&To, BranchProbability::getOne());
  for (const auto &Live : To.liveins())
    Between->addLiveIn(Live);
  return {Between, Between->begin()};
}

void Instrumenter::instrumentEdge(const Edge &E) {
  if (E.Change == Edge::Nothing && !E.Loads)
    return;
  auto [MBB, Before] = placeOn(E);
  if (E.Change == Edge::Updated)
    addUpdate(*MBB, Before, Updates[E.To->getNumber()]);
  if (E.Change == Edge::Patched)
    addLoad(*MBB, Before);
  if (E.Change >= Edge::Patched)
    addXor(*MBB, Before);
  if (E.Loads)
    addLoad(*MBB, Before);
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

  for (MachineInstr *MI : Backwards) {
    if (MI->isCall() || MI->isReturn()) {
      addLoad(MBB, MI);
      addXor(MBB, MI);
    }
  }
  if (!IsMerge[MBB.getNumber()])
    addUpdate(MBB,
              MBB.isEntryBlock() ? startOf(MF)
                                 : MBB.SkipPHIsAndLabels(MBB.begin()),
              Updates[MBB.getNumber()]);
}

void Instrumenter::run() {
  SmallVector<MachineBasicBlock *> Original(make_pointer_range(MF));
  groupTargets();
  if (MF.size() > 1 || !MF.front().succ_empty()) {
    MachineDominatorTree Dominators(MF);
    MachineLoopInfo Loops(Dominators);
    weighEdges(Loops);
    chooseForest();
    keepPatchesLoaded(Loops);
  }
  // A hotter edge may then take the place above the target, for one jump.
  for (bool Falls : {true, false})
    for (const Edge &E : Edges)
      if (E.FallsThrough == Falls)
        instrumentEdge(E);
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
