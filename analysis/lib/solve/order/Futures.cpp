// SPDX-License-Identifier: MIT

#include "solve/order/Futures.h"
#include "runtime/Kernel.h"
#include "sysweir/Powers.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace sysweir {

using Point = FlowGraph::Point;
using CloneId = FlowGraph::CloneId;

/// Futures that differ by a smaller part, and in nothing critical, are alike.
static constexpr unsigned NotablePart = 8;

Futures::Futures(const Skeleton &Bones, const Arguments &Known, Arch A)
    : Bones(Bones) {
  const FlowGraph &Graph = Bones.Graph;
  std::vector<Grant> Grants = allGrants(A, /*LoadsLibraries=*/false);
  std::map<std::string, unsigned> Bits;
  std::vector<SmallVector<unsigned, 2>> ByPosition;
  auto BitOf = [&](const std::string &Name) {
    return Bits.try_emplace(Name, Bits.size()).first->second;
  };
  for (auto [Position, S] : enumerate(Graph.States)) {
    ByPosition.push_back({BitOf(S.Number ? syscallName(A, *S.Number) : "*")});
    for (const Grant &G : Grants) {
      if (!S.allows(G.Number))
        continue;
      ArgumentRules Rules =
          Known.rulesAt(Graph.Points[Bones.PointOf[Position]], Position);
      if (!Rules.count(G.Argument) || overlaps(Rules[G.Argument], G.When))
        ByPosition.back().push_back(BitOf("*" + G.Power.str()));
    }
  }

  Critical = Waiting = Future(Bits.size());
  for (const auto &[Name, Bit] : Bits) {
    Critical[Bit] =
        Name[0] == '*' || is_contained(split(kernel::Critical, ' '), Name);
    Waiting[Bit] = is_contained(split(kernel::Waiting, ' '), Name);
  }
  for (const SmallVector<unsigned, 2> &Some : ByPosition) {
    Marks.emplace_back(Bits.size());
    for (unsigned Bit : Some)
      Marks.back().set(Bit);
  }
  Ever.emplace(Graph, Marks);
}

void Futures::restrictTo(const Regions &Parts, const Region &Phase) {
  const FlowGraph &Graph = Bones.Graph;
  Ever->restrictTo(Phase.Calls);
  auto Below = [&](std::optional<CloneId> Handler) {
    return Handler ? Ever->from(Graph.Clones[*Handler].Entry)
                   : Order::Set(Critical.size() + Order::Exits);
  };
  Order::Set Interrupting = Below(Graph.LoneHandler);

  // By clone, where a longjmp leads from inside it.
  std::vector<Order::Set> Caught(Graph.Clones.size());
  for (auto [Clone, Next] : enumerate(Caught))
    for (FlowGraph::PointId Call : Parts.setjmpsIn(Clone))
      Next |= Ever->from(Call);
  for (bool Grew = !Graph.Setjmps.empty(); std::exchange(Grew, false);) {
    for (unsigned Call : Phase.Calls.set_bits()) {
      const Order::Set &Outer = Caught[Graph.Points[Call].Clone];
      for (CloneId Callee : Graph.Points[Call].Choices) {
        Grew |= Outer.test(Caught[Callee]);
        Caught[Callee] |= Outer;
      }
    }
  }

  Whole = Future(Critical.size());
  for (auto [Position, Id] : enumerate(Bones.PointOf))
    if (Phase.Runs.test(Id))
      Whole |= Marks[Position];
  auto Trimmed = [&](Order::Set Next) {
    Next.resize(Whole.size());
    return Next &= Whole;
  };
  Always = {Trimmed(Interrupting), Trimmed(Below(Graph.Handler))};
  Own.clear();
  for (FlowGraph::PointId Id : Bones.PointOf) {
    Order::Set Next = Ever->past(Graph.Points[Id]);
    if (!Graph.Resumptions.empty())
      Next = Ever->asRow(Next |= Interrupting);
    else if (Ever->jumps(Next) || Ever->jumps(Interrupting))
      Next |= Caught[Graph.Points[Id].Clone];
    Own.push_back(Trimmed(Next));
  }
}

std::optional<Future> Futures::of(ArrayRef<Skeleton::Position> Positions,
                                  bool HasPeers) const {
  Future All(Whole.size());
  for (Skeleton::Position Each : Positions)
    All |= Own[Each];
  if (!All.anyCommon(Waiting))
    return std::nullopt;
  return All |= Always[HasPeers];
}

bool Futures::shedsEnough(const Future &Wide, const Future &Narrow) const {
  Future Shed = Wide;
  Shed.reset(Narrow);
  return Shed.anyCommon(Critical) || Shed.count() * NotablePart > Wide.count();
}

std::vector<Future> Futures::choose(std::vector<Future> Seen,
                                    ArrayRef<Future> Planned,
                                    size_t Most) const {
  sort(Seen, [](const Future &A, const Future &B) {
    return std::pair(A.count(), A.getData().vec()) <
           std::pair(B.count(), B.getData().vec());
  });
  // Each with the first future that it was for.
  std::vector<std::pair<Future, Future>> Chosen;
  for (const Future &Each : Seen) {
    auto Serves = [&](const Future &Wide) {
      return !Each.test(Wide) && !shedsEnough(Wide, Each);
    };
    if (Serves(Whole) || any_of(Planned, Serves))
      continue;
    auto Alike = find_if(Chosen, [&](const auto &Phase) {
      Future Both = Phase.first;
      Both |= Each;
      return !shedsEnough(Both, Phase.second) && !shedsEnough(Both, Each);
    });
    if (Alike != Chosen.end())
      Alike->first |= Each;
    else if (Chosen.size() < Most)
      Chosen.emplace_back(Each, Each);
  }
  std::vector<Future> Phases;
  for (const auto &[Union, First] : Chosen)
    if (Whole.test(Union))
      Phases.push_back(Union);
  return Phases;
}

} // namespace sysweir
