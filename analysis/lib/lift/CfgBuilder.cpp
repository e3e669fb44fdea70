// SPDX-License-Identifier: MIT

#include "lift/CfgBuilder.h"
#include "runtime/Go.h"

using namespace llvm;

namespace sysweir {

CfgBuilder::CfgBuilder(const LiftedModule &File, Function &F)
    : File(File), F(F), Body(F.Body) {
  F.Statements.reserve(Body.StartsInstruction.count());
  for (unsigned Offset : Body.StartsInstruction.set_bits())
    F.Statements.push_back({Body.Extent.Begin + Offset,
                            File.decode(Body.Extent.Begin + Offset, nullptr)});
}

/// Once its stack has grown, a function of Go's starts just as it was called.
bool CfgBuilder::restartsAfterGrowing(const Statement &Jump) const {
  if (Jump.What.Target != Body.Entry || !File.symbolMap().isGo(Body.Entry))
    return false;
  for (const Xref &L :
       reverse(itemsIn(Body.Xrefs, {0, Jump.Address}, &Xref::From)))
    if (L.What == Xref::Call)
      return File.nameOfCallee(L.To).starts_with(go::GrowsStack);
  return false;
}

void CfgBuilder::goTo(uint32_t Number, uint64_t From, uint64_t To) {
  if (auto Inside = Starts.find(To); Inside != Starts.end())
    return F.Blocks[Number].Successors.push_back(Inside->second);
  auto [Edge, IsNew] = F.EdgeBlocks.try_emplace(From, F.Blocks.size());
  F.Blocks[Number].Successors.push_back(Edge->second);
  // Else it is the kernel's code, an absent weak function, or did not decode.
  Block::Kind What =
      any_of(Body.xrefsFrom(From), std::mem_fn(&Xref::isTransfer))
          ? Block::TailCall
      : File.isCode(To) ? Block::IndirectJump
                        : Block::Return;
  if (IsNew)
    F.Blocks.push_back({What, false, false, {}, From});
}

void CfgBuilder::connect(uint32_t Number) {
  const Statement &Last = F.statementsOf(F.Blocks[Number]).back();
  const Instruction &I = Last.What;
  uint64_t At = Last.Address, Next = At + I.Size;
  bool GoesOn = Body.GoesOn.test(At - Body.Extent.Begin);
  if (GoesOn && I.Size)
    goTo(Number, Next, Next);
  if ((I.What == Instruction::Jump || I.What == Instruction::Branch) &&
      !restartsAfterGrowing(Last))
    goTo(Number, At, I.Target);
  bool IsBranch = F.Blocks[Number].Successors.size() == 2, IsBound = false;
  for (const Xref &L : Body.xrefsFrom(At)) {
    IsBound |= L.isTransfer();
    if (L.What == Xref::Case)
      goTo(Number, At, L.To);
  }
  if (auto Table = F.TableTargets.find(At); Table != F.TableTargets.end())
    for (uint64_t To : Table->second)
      goTo(Number, At, To);

  Block &B = F.Blocks[Number];
  B.IsBranch = IsBranch && B.Successors.size() == 2;
  if (I.What == Instruction::Call || I.What == Instruction::IndirectCall)
    B.What = Block::Call;
  else if (I.What == Instruction::Syscall)
    B.What = Block::Syscall;
  else if (I.What == Instruction::Return)
    B.What = Block::Return;
  else if (I.What != Instruction::IndirectJump)
    B.What = I.What == Instruction::Stop && GoesOn ? Block::IndirectJump
                                                   : Block::Plain;
  else if (!IsBound && !(Body.Compiled && Body.Compiled->jumpAt(At)))
    B.What = Block::IndirectJump;
  else
    B.What = B.Successors.empty() ? Block::TailCall : Block::Plain;
}

void CfgBuilder::cut(std::set<uint64_t> Labels, bool CutsAll) {
  DenseSet<uint64_t> Leaders = {Body.Entry};
  for (const Xref &L : Body.Xrefs) {
    if (L.What == Xref::Label)
      Labels.insert(L.To);
    if (L.What == Xref::Case)
      Leaders.insert(L.To);
  }
  Leaders.insert(Labels.begin(), Labels.end());
  for (const auto &[Jump, Targets] : F.TableTargets)
    Leaders.insert(Targets.begin(), Targets.end());
  uint64_t Next = 0;
  bool Follows = false, InPadding = false;
  for (const Statement &S : F.Statements) {
    // Or the two overlap, as where a jump skips a prefix.
    if (Next != S.Address) {
      Leaders.insert(Next);
      Follows = false;
    }
    if (CutsAll || !Follows || (InPadding && !S.What.IsPadding))
      Leaders.insert(S.Address);
    InPadding = S.What.IsPadding && (InPadding || !Follows);
    if ((S.What.What == Instruction::Jump ||
         S.What.What == Instruction::Branch) &&
        Body.Extent.contains(S.What.Target))
      Leaders.insert(S.What.Target);
    Next = S.Address + S.What.Size;
    Follows = S.What.What == Instruction::Plain &&
              !(Body.Compiled && Body.Compiled->jumpAt(S.Address));
  }

  Starts.clear();
  F.EdgeBlocks.clear();
  F.Blocks.assign(1, {Block::Plain, false, false, {Body.Entry, Body.Entry}});
  uint32_t Current = 0;
  for (Statement &S : F.Statements) {
    if (Leaders.contains(S.Address)) {
      Current = S.Address == Body.Entry ? 0 : F.Blocks.size();
      if (Current)
        F.Blocks.emplace_back();
      Starts[S.Address] = Current;
      F.Blocks[Current].Code.Begin = S.Address;
      F.Blocks[Current].IsLabel = Labels.count(S.Address);
      F.Blocks[Current].First = &S - F.Statements.data();
    }
    ++F.Blocks[Current].Count;
    S.Block = Current;
    F.Blocks[Current].Last = S.Address;
    F.Blocks[Current].Code.End = S.Address + std::max<uint8_t>(S.What.Size, 1);
  }
  for (const auto &[Address, Number] : Starts)
    connect(Number);
}

void CfgBuilder::connectPads() {
  for (const UnwindEntry &Entry :
       File.symbolMap().unwindEntriesIn(Body.Extent)) {
    for (const LandingPad &Pad : readLandingPads(File.image(), Entry)) {
      uint32_t Number = Starts.count(Pad.Address) ? Starts[Pad.Address] : 0;
      for (const Statement &S :
           itemsIn(F.Statements, Pad.Calls, &Statement::Address)) {
        if (Block &B = F.Blocks[S.Block];
            Number && B.What == Block::Call && B.Last == S.Address) {
          B.Pad = Number;
          F.Blocks[Number].IsPad = true;
        }
      }
    }
  }
  for (const Xref &L : Body.Xrefs)
    if (L.What == Xref::Label && L.From != Xref::Nowhere && Starts.count(L.To))
      F.Blocks[Starts[L.To]].IsPad = false;
}

void CfgBuilder::labelOrphans() {
  BitVector Seen(F.Blocks.size());
  auto Mark = [&](uint32_t Root) {
    for (SmallVector<uint32_t> Work = {Root}; !Work.empty();) {
      uint32_t Number = Work.pop_back_val();
      if (!Seen.test(Number))
        append_range(Work, F.Blocks[Number].Successors);
      Seen.set(Number);
    }
  };
  for (auto [Number, B] : enumerate(F.Blocks))
    if (!Number || B.IsLabel)
      Mark(Number);
  for (auto [Number, B] : enumerate(F.Blocks)) {
    if (!Seen.test(Number) && any_of(F.statementsOf(B), [](const Statement &S) {
          return !S.What.IsPadding;
        })) {
      B.IsLabel = true;
      Mark(Number);
    }
  }
}

} // namespace sysweir
