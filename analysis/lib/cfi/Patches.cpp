// SPDX-License-Identifier: MIT
//
// Finds each patch and the loads of its value, and orders their slots.

#include "cfi/Plan.h"
#include "sysweir/Errors.h"

using namespace llvm;

namespace sysweir::cfi {
namespace {

using Predecessors = std::vector<SmallVector<uint32_t, 2>>;

/// Adds the last load on every way to \p P in block \p Number. Returns false if
/// one has none since the entry or a call.
bool findLoads(const Subject &S, const Node &F, const Predecessors &Before,
               uint32_t Number, Patch &P) {
  SetVector<uint32_t> Earlier;
  auto Search = [&](uint32_t In, Range Code) {
    for (uint64_t Address = Code.End; Address >= Code.Begin + LoadSize;
         Address -= WordSize) {
      if (startsLoad(S.File.image(), Address - LoadSize)) {
        P.Loads.push_back(Address - LoadSize);
        return true;
      }
    }
    Earlier.insert(Before[In].begin(), Before[In].end());
    return In != 0;
  };
  if (!Search(Number, {S.codeOf(F, F.blocks()[Number]).Begin, P.Address}))
    return false;
  for (size_t I = 0; I < Earlier.size(); ++I) {
    const Block &B = F.blocks()[Earlier[I]];
    if (B.What != Block::Plain || !Search(Earlier[I], B.Code))
      return false;
  }
  return true;
}

/// The kernel fills the table a page at a time. So the functions that are few
/// calls from the entry, which every run needs, share the first pages.
SetVector<const Node *> nearestFirst(const Subject &S) {
  // Constructors are likely to run, and most of a table of commands is not.
  constexpr size_t FewTargets = 4;
  SetVector<const Node *> Order;
  for (const Node *F : S.Functions)
    if (F->entry() == S.File.image().entry())
      Order.insert(F);
  for (size_t I = 0; I < Order.size(); ++I) {
    const Node &F = *Order[I];
    for (const Block &B : F.blocks()) {
      if (!B.isCall())
        continue;
      std::vector<const Node *> Named = S.Targets.of(F, B).Named;
      for (const Node *Callee : Named)
        if (Named.size() <= FewTargets && S.Functions.contains(Callee))
          Order.insert(Callee);
    }
  }
  Order.insert(S.Functions.begin(), S.Functions.end());
  return Order;
}

} // namespace

Expected<std::vector<Patch>> findPatches(const Subject &S) {
  std::vector<Patch> Found;
  // Hand-written functions may share their code.
  DenseSet<uint64_t> Seen;
  DenseMap<uint64_t, uint64_t> UserOf;
  for (const Node *F : nearestFirst(S)) {
    Predecessors Before(F->blocks().size());
    for (auto [Number, B] : enumerate(F->blocks()))
      for (uint32_t Next : B.Successors)
        Before[Next].push_back(Number);

    for (auto [Number, B] : enumerate(F->blocks())) {
      for (uint64_t Address : addressesIn(S.codeOf(*F, B))) {
        if (S.word(Address) != ApplyPatch || !Seen.insert(Address).second)
          continue;
        Patch &P = Found.emplace_back(Patch{Address});
        auto IsOwn = [&](uint64_t Load) {
          return UserOf.try_emplace(Load, Address).first->second == Address;
        };
        if (!findLoads(S, *F, Before, Number, P) || !all_of(P.Loads, IsOwn))
          return failure(S.File.describe(Address) +
                         ": something has taken a cfi patch apart");
      }
    }
  }
  return Found;
}

} // namespace sysweir::cfi
