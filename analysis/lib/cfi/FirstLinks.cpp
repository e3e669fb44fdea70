// SPDX-License-Identifier: MIT
//
// Decides where each system call's number is linked into x28.
//
// Where the number is a constant, the patch before the svc does it. A wrapper
// that gets its number in a register is a carrier: the patch before each call
// of it does it, and the link stays in the low half of x28 until the svc. An
// update would erase it, so on those paths the carrier's updates go, and where
// a path leaves them the link is dropped.
//
// So a site sees either the right link or none, and the kernel is told where it
// may be none.

#include "cfi/Plan.h"
#include "llvm/ADT/MapVector.h"

using namespace llvm;

namespace sysweir::cfi {
namespace {

/// A block that ends by handing a number to the kernel or to a carrier.
struct Use {
  const Node *In;
  uint32_t Block;
  /// Null for the kernel.
  const Node *Carrier;
  std::optional<uint32_t> Constant;
  /// The number is the one that In was given.
  bool Forwards;

  const sysweir::Block &block() const { return In->blocks()[Block]; }
};

class Linker {
public:
  Linker(const Subject &S, Numbers &Found) : S(S), Found(Found) {}
  FirstLinks run();

private:
  const Node *directCallee(const Node &F, const Block &B) const;
  void findUses();
  BitVector leadingToForwards(const Node &F) const;
  bool dropLinkIn(const Block &B);
  bool carryThrough(const Node &F);
  bool edit(uint64_t Address, uint32_t Word) {
    return Out.Edits.try_emplace(Address, Word).first->second == Word;
  }
  void linkConstants();
  bool mayLackLink(const Use &U) const;
  void findUnlinked();

  const Subject &S;
  Numbers &Found;
  MapVector<const Node *, Reg> Carriers;
  /// The carriers that may be entered without a link.
  DenseSet<const Node *> Bare;
  std::vector<Use> Uses;
  FirstLinks Out;
};

/// Also of a jump that is a tail call, but not of a conditional one.
const Node *Linker::directCallee(const Node &F, const Block &B) const {
  if (!B.hasCode())
    return nullptr;
  if (B.What == Block::Plain && B.Successors.size() == 1 &&
      F.blocks()[B.Successors[0]].What == Block::TailCall)
    return S.Live.calleeAt(F, F.blocks()[B.Successors[0]]);
  return S.Live.calleeAt(F, B);
}

void Linker::findUses() {
  Uses.clear();
  for (const Node *F : S.Functions) {
    for (auto [Number, B] : enumerate(F->blocks())) {
      const Node *Callee = directCallee(*F, B);
      if (B.What != Block::Syscall && !Carriers.contains(Callee))
        continue;
      const Choices *Set = Found.registerAt(
          {F->Id, B.Last}, Callee
                               ? Carriers[Callee]
                               : S.File.machine().convention().SyscallNumber);
      Use U{F, uint32_t(Number), Callee};
      if (Set && !Set->Registers && Set->Constants.size() == 1)
        U.Constant = Set->Constants[0];
      U.Forwards = Set && Set->Constants.empty() && Carriers.contains(F) &&
                   Set->Registers == regBit(Carriers[F]);
      Uses.push_back(U);
    }
  }
}

/// The blocks from which the number is forwarded before any other call.
BitVector Linker::leadingToForwards(const Node &F) const {
  BitVector Leads(F.blocks().size());
  for (const Use &U : Uses)
    if (U.In == &F && U.Forwards)
      Leads.set(U.Block);
  for (bool Grew = true; std::exchange(Grew, false);)
    for (auto [Number, B] : enumerate(F.blocks()))
      if (!Leads[Number] && B.What == Block::Plain &&
          any_of(B.Successors, [&](uint32_t Next) { return Leads[Next]; }))
        Grew = Leads[Number] = true;
  return Leads;
}

/// Returns false if the block has no update that could do it.
bool Linker::dropLinkIn(const Block &B) {
  for (uint64_t Address : addressesIn(B.Code)) {
    if (S.word(Address) == Salt)
      return edit(Address, Salt);
    if (isUpdate(S.word(Address)))
      return edit(Address, DropLink);
  }
  return false;
}

/// Returns false if a link could get out of \p F to where it is not meant.
bool Linker::carryThrough(const Node &F) {
  BitVector Leads = leadingToForwards(F);
  SetVector<uint32_t> Reached;
  Reached.insert(0);
  for (size_t I = 0; I < Reached.size(); ++I) {
    const Block &B = F.blocks()[Reached[I]];
    if (Leads[Reached[I]]) {
      for (uint64_t Address : addressesIn(B.Code))
        if ((isUpdate(S.word(Address)) || S.word(Address) == Salt) &&
            !edit(Address, Nop))
          return false;
      if (B.What != Block::Plain || directCallee(F, B))
        continue;
    } else if (dropLinkIn(B)) {
      continue;
    } else if (B.What != Block::Plain) {
      return false;
    }
    Reached.insert(B.Successors.begin(), B.Successors.end());
  }
  return Leads[0];
}

/// Hand-written functions may share a use, and must then agree on its number.
void Linker::linkConstants() {
  DenseMap<uint64_t, std::optional<uint32_t>> Agreed;
  for (const Use &U : Uses) {
    uint64_t Patch = U.block().Last - PatchSize;
    bool HasPatch =
        U.block().Code.contains(Patch) && startsPatch(S.File.image(), Patch);
    std::optional<uint32_t> &Number =
        Agreed.try_emplace(Patch, U.Constant).first->second;
    if (!HasPatch || Number != U.Constant)
      Number.reset();
  }
  for (auto [Patch, Number] : Agreed)
    if (Number)
      Out.Numbers[Patch] = *Number;
}

bool Linker::mayLackLink(const Use &U) const {
  if (!U.Forwards)
    return !Out.Numbers.contains(U.block().Last - PatchSize);
  if (Bare.contains(U.In))
    return true;

  // A call spends the link, and a signal's landing has none.
  ArrayRef<Block> Blocks = U.In->blocks();
  SetVector<uint32_t> Reached;
  for (auto [Number, B] : enumerate(Blocks)) {
    if (B.What != Block::Plain)
      Reached.insert(B.Successors.begin(), B.Successors.end());
    if (S.Graph.Landings.lower_bound(B.Code.Begin) !=
        S.Graph.Landings.lower_bound(B.Code.End))
      Reached.insert(Number);
  }
  for (size_t I = 0; I < Reached.size(); ++I)
    for (uint32_t Next : Blocks[Reached[I]].Successors)
      Reached.insert(Next);
  return Reached.contains(U.Block);
}

void Linker::findUnlinked() {
  for (const Node *F : S.Targets.all())
    Bare.insert(F);
  for (const Node *F : S.Functions)
    for (const Block &B : F->blocks())
      for (uint32_t Next : B.Successors)
        if (F->blocks()[Next].What == Block::TailCall && !directCallee(*F, B))
          Bare.insert(S.Live.calleeAt(*F, F->blocks()[Next]));

  for (bool Grew = true; std::exchange(Grew, false);)
    for (const Use &U : Uses)
      if (mayLackLink(U))
        Grew |= U.Carrier ? Bare.insert(U.Carrier).second
                          : Out.UnlinkedSites.insert(U.block().Last).second;
}

FirstLinks Linker::run() {
  for (const Node *F : S.Functions)
    if (uint64_t Registers = Found.numberRegisters(*F);
        has_single_bit(Registers))
      Carriers[F] = countr_zero(Registers);

  // The callers of one that fails may then have nothing to forward to.
  for (size_t Before = ~size_t(0); Before != Carriers.size();) {
    Before = Carriers.size();
    Out.Edits.clear();
    findUses();
    DenseSet<const Node *> Failed;
    for (const Node *F : make_first_range(Carriers))
      if (!carryThrough(*F))
        Failed.insert(F);
    Carriers.remove_if(
        [&](auto &Entry) { return Failed.contains(Entry.first); });
  }
  linkConstants();
  findUnlinked();
  return std::move(Out);
}

} // namespace

FirstLinks placeFirstLinks(const Subject &S, Numbers &Found) {
  return Linker(S, Found).run();
}

} // namespace sysweir::cfi
