// SPDX-License-Identifier: MIT
//
// Carries constant arguments down the call graph, so that fcntl(F_SETFD) loses
// the calls that fcntl makes for other commands. Past any limit a function is
// taken whole.

#include "solve/values/Variants.h"

using namespace llvm;

namespace sysweir {

static constexpr unsigned LongestChain = 8;
static constexpr size_t LargestCallee = 1000, MostArguments = 1024;

Variants::Variants(const CallGraph &Graph) : Graph(Graph) {
  for (const Node &F : Graph.routines())
    if (any_of(F.blocks(), [&](const Block &B) {
          return B.What == Block::Syscall ||
                 (B.mayCall() && !Graph.calleeAt(F, B));
        }))
      MayEnterKernel.insert(F.Id);
  for (size_t I = 0; I < MayEnterKernel.size(); ++I)
    for (uint32_t Index : Graph[MayEnterKernel[I]].Incoming)
      if (Graph.edge(Index).What == Edge::Call)
        MayEnterKernel.insert(Graph.edge(Index).From.Node);
}

const Node *Variants::calleeToSpecialise(const Node &F, const Block &B) const {
  SmallVector<const Edge *, 1> Calls = Graph.callsAt(F, B);
  if (Calls.size() != 1 || Calls[0]->IsInside ||
      !MayEnterKernel.contains(Calls[0]->To))
    return nullptr;
  const Node &Callee = Graph[Calls[0]->To];
  return Callee.blocks().size() <= LargestCallee &&
                 Callee.function().isSpecialisable()
             ? &Callee
             : nullptr;
}

const Variant &Variants::specialise(const Node &F, const Passed &Arguments,
                                    unsigned Depth) {
  std::map<Passed, const Variant *> &Earlier = Known[F.Id];
  if (auto Found = Earlier.find(Arguments); Found != Earlier.end())
    return *Found->second;
  if ((Depth && Earlier.size() >= MostArguments) ||
      BlocksLeft < F.blocks().size())
    return Whole;
  BlocksLeft -= F.blocks().size();

  // Only that for any caller is sure to be wanted again.
  Evaluation Own = Depth ? F.function().evaluate(Arguments) : Evaluation();
  const Evaluation &Found = Depth ? Own : F.function().under(Arguments);
  Variant Result{Found};
  for (auto [Number, B] : enumerate(F.blocks())) {
    const Node *Callee =
        Depth < LongestChain ? calleeToSpecialise(F, B) : nullptr;
    Passed Given = Callee ? Found.argumentsAt(B.Last) : Passed();
    if (const Variant &Inner =
            Given.empty() ? Whole : specialise(*Callee, Given, Depth + 1);
        &Inner != &Whole)
      Result.Callees[Number] = &Inner;
  }
  return *(Earlier[Arguments] = &*All.insert(std::move(Result)).first);
}

bool Variants::mayGain(const Node &F) const {
  return F.function().isSpecialisable() &&
         any_of(F.blocks(),
                [&](const Block &B) { return calleeToSpecialise(F, B); });
}

const Variant &Variants::forAnyCaller(const Node &F) {
  return mayGain(F) ? specialise(F, {}, 0) : Whole;
}

} // namespace sysweir
