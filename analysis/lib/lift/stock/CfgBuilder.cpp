// SPDX-License-Identifier: MIT
//
// Cuts a routine into blocks. One that nothing is seen to reach becomes a
// label: it may be entered in any state.

#include "lift/stock/LazyFunction.h"
#include "runtime/Go.h"

using namespace llvm;

namespace sysweir {

static bool isDirectJump(const Instruction &I) {
  return I.What == Instruction::Jump || I.What == Instruction::Branch;
}

/// After that, a function of Go's starts again just as it was called.
bool LazyFunction::growsGoStack(uint64_t Before) const {
  for (const Xref &L : reverse(itemsIn(Body.Xrefs, {0, Before}, &Xref::From)))
    if (L.What == Xref::Call)
      return IsGo && File.nameOfCallee(L.To).starts_with(go::GrowsStack);
  return false;
}

void LazyFunction::connect(uint32_t Number,
                           const std::map<uint64_t, uint32_t> &Starts) {
  std::vector<Block> &Blocks = Graph.Blocks;
  const Statement &Last = statementsOf(Blocks[Number]).back();
  uint64_t Next = Last.Address + Last.What.Size;
  ArrayRef<Xref> Own =
      itemsIn(Body.Xrefs, {Last.Address, Last.Address + 1}, &Xref::From);
  const Xref *Out = find_if(Own, [](const Xref &L) { return L.isTransfer(); });
  auto GoTo = [&](uint64_t To, uint64_t From) {
    auto Inside = Starts.find(To);
    Blocks[Number].Successors.push_back(
        Inside == Starts.end() ? Blocks.size() : Inside->second);
    if (Inside == Starts.end())
      Blocks.push_back({Block::TailCall, false, false, {}, From});
  };
  auto RunOn = [&] {
    if (Starts.count(Next) || !Body.Extent.contains(Next))
      GoTo(Next, Next);
  };

  Blocks[Number].Last = Last.Address;
  switch (Last.What.What) {
  case Instruction::Branch:
    GoTo(Next, Next);
    [[fallthrough]];
  case Instruction::Jump:
    if (Last.What.Target == Body.Entry && growsGoStack(Last.Address))
      return;
    return GoTo(Last.What.Target, Last.Address);
  case Instruction::Call:
  case Instruction::IndirectCall:
    Blocks[Number].What = Block::Call;
    if (Out == Own.end() || File.mayReturn(Out->To))
      RunOn();
    return;
  case Instruction::IndirectJump:
    Blocks[Number].What =
        Out == Own.end() ? Block::UnresolvedJump : Block::TailCall;
    if (auto Table = TableTargets.find(Last.Address);
        Table != TableTargets.end())
      for (uint64_t To : Table->second)
        GoTo(To, To);
    return;
  case Instruction::Return:
    Blocks[Number].What = Block::Return;
    return;
  case Instruction::Syscall:
    Blocks[Number].What = Block::Syscall;
    return RunOn();
  case Instruction::Trap:
    return;
  default:
    return RunOn();
  }
}

void LazyFunction::cut(const std::set<uint64_t> &Labels) {
  std::set<uint64_t> Leaders = Labels;
  for (const auto &[Jump, Targets] : TableTargets)
    Leaders.insert(Targets.begin(), Targets.end());
  const Statement *Before = nullptr;
  bool InPadding = false;
  for (const Statement &S : Statements) {
    bool Follows = Before && Before->What.What == Instruction::Plain;
    // Or the two overlap, as where a jump skips a prefix.
    if (Follows && Before->Address + Before->What.Size != S.Address) {
      Leaders.insert(Before->Address + Before->What.Size);
      Follows = false;
    }
    if (!Follows || (InPadding && !S.What.IsPadding))
      Leaders.insert(S.Address);
    InPadding = S.What.IsPadding && (InPadding || !Follows);
    if (isDirectJump(S.What))
      Leaders.insert(S.What.Target);
    Before = &S;
  }
  Leaders.insert(Body.Entry);

  std::map<uint64_t, uint32_t> Starts;
  Graph.Blocks.assign(1, {});
  uint32_t Current = 0;
  for (const Statement &S : Statements) {
    if (Leaders.count(S.Address)) {
      Current = S.Address == Body.Entry ? 0 : Graph.Blocks.size();
      if (Current)
        Graph.Blocks.emplace_back();
      Starts[S.Address] = Current;
      Graph.Blocks[Current].Code.Begin = S.Address;
      Graph.Blocks[Current].IsLabel = Labels.count(S.Address);
    }
    Graph.Blocks[Current].Code.End = S.Address + 1;
  }
  for (const auto &[Address, Number] : Starts)
    connect(Number, Starts);
}

/// A tail call or a computed goto takes its target as it is; a switch adds.
bool LazyFunction::computesTarget(const Block &Jump) const {
  uint64_t Sums = 0;
  for (const Statement &S : statementsOf(Jump)) {
    for (const Operation &Step : stepsOf(S)) {
      bool IsSum = Step.What == Operation::Add ||
                   (Step.What == Operation::Copy && Step.A.Register != NoReg &&
                    (Sums & regBit(Step.A.Register)));
      if (Step.To != NoReg)
        Sums = IsSum ? Sums | regBit(Step.To) : Sums & ~regBit(Step.To);
    }
  }
  return Sums & regBit(Outcome);
}

/// Marks what the entry and the labels reach. Padding does not count.
std::optional<uint64_t> LazyFunction::firstOrphan(BitVector &Seen) const {
  SmallVector<uint32_t> Work;
  for (auto [Number, B] : enumerate(Graph.Blocks))
    if (!Number || B.IsLabel)
      Work.push_back(Number);
  while (!Work.empty()) {
    uint32_t Number = Work.pop_back_val();
    if (!Seen.test(Number))
      append_range(Work, Graph.Blocks[Number].Successors);
    Seen.set(Number);
  }
  for (int Number = Seen.find_first_unset(); Number >= 0;
       Number = Seen.find_next_unset(Number))
    if (any_of(statementsOf(Graph.Blocks[Number]),
               [](const Statement &S) { return !S.What.IsPadding; }))
      return Number;
  return std::nullopt;
}

void LazyFunction::findBlocks(const SideEntries &Entries) {
  std::set<uint64_t> Labels = Entries.Jumped;
  cut(Labels);
  while (Body.JumpsIndirectly && readJumpTables())
    cut(Labels);

  bool HasUnreadJump = false, HasUnreadSwitch = false;
  for (const Block &B : Graph.Blocks) {
    if (B.What == Block::UnresolvedJump && !TableTargets.count(B.Last)) {
      HasUnreadJump = true;
      HasUnreadSwitch |= computesTarget(B);
    }
  }
  // Otherwise these are the entries and the bases of the tables just read.
  if ((HasUnreadJump || !Body.JumpsIndirectly) && !Entries.Pointed.empty()) {
    Labels.insert(Entries.Pointed.begin(), Entries.Pointed.end());
    cut(Labels);
  }
  for (Block &B : Graph.Blocks)
    B.IsLabel |= HasUnreadSwitch && B.Code.Begin != B.Code.End &&
                 B.Code.Begin != Body.Entry;
  BitVector Seen(Graph.Blocks.size());
  while (std::optional<uint64_t> Orphan = firstOrphan(Seen))
    Graph.Blocks[*Orphan].IsLabel = true;
}

} // namespace sysweir
