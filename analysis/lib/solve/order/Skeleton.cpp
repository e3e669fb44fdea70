// SPDX-License-Identifier: MIT
//
// A clone that many callers share returns to all of them, as far as a finite
// machine can tell. A copy returns to one. So this inlines, the cheapest first:
// libc's wrappers, then what calls only a few of those, until a bound is met.

#include "solve/order/Skeleton.h"
#include "solve/order/Arguments.h"
#include "llvm/Support/TimeProfiler.h"

using namespace llvm;

namespace sysweir {
namespace {

using Point = FlowGraph::Point;
using PointId = FlowGraph::PointId;
using CloneId = FlowGraph::CloneId;

/// Each point gets a set of positions, so their product bounds time and memory.
constexpr uint64_t MostPositions = 4096, MostPoints = 1 << 17;
/// Joining the events of a clone directly takes its events times its points.
constexpr uint64_t LargestContraction = 1 << 16;

struct Size {
  uint64_t Positions = 0, Points = 0;

  void operator+=(Size More) {
    Positions += More.Positions;
    Points += More.Points;
  }
  bool fits() const {
    return Positions <= MostPositions && Points <= MostPoints;
  }
  uint64_t weight() const {
    return Positions * (MostPoints / MostPositions) + Points;
  }
};

/// The points of a clone that matter. Successors are indices among them.
struct Body {
  std::vector<Point> Points;
  /// For each, the point that it was.
  std::vector<PointId> Origins;
  Size Own;
};

class Builder {
public:
  Builder(const FlowGraph &Graph, const Order &Sets)
      : Old(Graph), Sets(Sets), Loud(findLoudClones(Graph)),
        Bodies(Graph.Clones.size()), Callers(Graph.Clones.size()) {}
  std::optional<Skeleton> run();

private:
  Point reduce(Point N) const;
  void contract(CloneId Clone, ArrayRef<PointId> Members);
  void findPostorder();
  Size chooseInlined(uint64_t Threshold);
  bool isInlinedAt(const Point &Call, CloneId Callee) const {
    return Callee != Quiet && Inlined[Callee] && Call.Choices.size() == 1;
  }
  CloneId copy(CloneId Clone);
  CloneId shared(CloneId Clone);
  void link(CloneId New, CloneId Clone);
  void numberPositions();

  /// Among a call's choices: a callee that returns without a system call.
  static constexpr CloneId Quiet = INT32_MAX;

  const FlowGraph &Old;
  const Order &Sets;
  BitVector Loud, Inlined, IsRecursive;
  /// Where control may arrive from elsewhere.
  DenseMap<PointId, SmallVector<std::vector<PointId> *, 1>> Arrivals;
  std::vector<Body> Bodies;
  std::vector<unsigned> Callers;
  std::vector<CloneId> Postorder;
  DenseMap<CloneId, CloneId> Shared;
  std::vector<std::pair<CloneId, CloneId>> Unlinked;
  Skeleton Out;
};

Point Builder::reduce(Point N) const {
  if (N.What != Point::Call)
    return N;
  bool MayBeQuiet = any_of(N.Choices, [&](CloneId Callee) {
    return !Loud[Callee] && Sets.mayReturn(Old.Clones[Callee].Entry);
  });
  erase_if(N.Choices, [&](CloneId Callee) { return !Loud[Callee]; });
  if (N.Choices.empty() && !MayBeQuiet)
    N.Successors.clear();
  if (N.Choices.empty()) {
    N.What = Point::Plain;
    N.Unwind = 0;
  } else if (MayBeQuiet) {
    N.Choices.push_back(Quiet);
  }
  return N;
}

void Builder::contract(CloneId Clone, ArrayRef<PointId> Members) {
  DenseMap<PointId, Point> Reduced;
  uint64_t Events = 0;
  for (PointId Id : Members)
    Events += (Reduced[Id] = reduce(Old.Points[Id])).What != Point::Plain;
  bool KeepsAll = Events * Members.size() > LargestContraction;

  SetVector<PointId> Kept;
  Kept.insert(Old.Clones[Clone].Entry);
  for (PointId Id : Members)
    if (Arrivals.contains(Id))
      Kept.insert(Id);
  DenseMap<PointId, uint32_t> Indices;
  for (auto [Index, Id] : enumerate(Kept))
    Indices[Id] = Index;
  auto Keep = [&](PointId Id) {
    Kept.insert(Id);
    return Indices.try_emplace(Id, Indices.size()).first->second;
  };
  Body &Made = Bodies[Clone];
  for (size_t I = 0; I < Kept.size(); ++I) {
    Point N = Reduced[Kept[I]];
    SmallSetVector<PointId, 8> Ahead(N.Successors.begin(), N.Successors.end());
    N.Successors.clear();
    for (size_t J = 0; J < Ahead.size(); ++J) {
      const Point &Next = Reduced[Ahead[J]];
      if (Next.What == Point::Plain && !KeepsAll) {
        Ahead.insert(Next.Successors.begin(), Next.Successors.end());
        continue;
      }
      N.Successors.push_back(Keep(Ahead[J]));
    }
    if (N.Unwind)
      N.Unwind = Keep(N.Unwind);
    Made.Own += {N.What == Point::Syscall ? N.Choices.size() : 0, 1};
    Made.Points.push_back(std::move(N));
  }
  Made.Origins.assign(Kept.begin(), Kept.end());
}

void Builder::findPostorder() {
  BitVector Seen(Old.Clones.size()), IsOpen = IsRecursive = Seen;
  std::vector<std::pair<CloneId, bool>> Stack;
  Stack.reserve(Old.Roots.size());
  for (CloneId Root : Old.Roots)
    Stack.emplace_back(Root, false);
  while (!Stack.empty()) {
    auto [Clone, IsDone] = Stack.back();
    Stack.pop_back();
    if (IsDone) {
      IsOpen.reset(Clone);
      Postorder.push_back(Clone);
    }
    if (Seen[Clone])
      continue;
    Seen.set(Clone);
    IsOpen.set(Clone);
    Stack.emplace_back(Clone, true);
    for (const Point &N : Bodies[Clone].Points) {
      for (CloneId Callee :
           N.What == Point::Call ? ArrayRef(N.Choices) : std::nullopt) {
        if (Callee == Quiet)
          continue;
        ++Callers[Callee];
        if (IsOpen[Callee])
          IsRecursive.set(Callee);
        Stack.emplace_back(Callee, false);
      }
    }
  }
}

/// Those whose further copies weigh no more than \p Threshold.
Size Builder::chooseInlined(uint64_t Threshold) {
  Inlined = BitVector(Old.Clones.size());
  BitVector IsShared(Old.Clones.size());
  for (CloneId Root : Old.Roots)
    IsShared.set(Root);
  std::vector<Size> Sizes(Old.Clones.size());
  for (CloneId Clone : Postorder) {
    Size &Own = Sizes[Clone] = Bodies[Clone].Own;
    for (const Point &N : Bodies[Clone].Points)
      for (CloneId Callee :
           N.What == Point::Call ? ArrayRef(N.Choices) : std::nullopt)
        if (isInlinedAt(N, Callee))
          Own += Sizes[Callee];
        else if (Callee != Quiet)
          IsShared.set(Callee);
    Inlined[Clone] = !IsRecursive[Clone] && Old.Clones[Clone].Code &&
                     Own.fits() &&
                     Own.weight() * (Callers[Clone] - 1) <= Threshold;
  }
  Size Total;
  for (CloneId Clone : IsShared.set_bits())
    Total += Sizes[Clone];
  return Total;
}

CloneId Builder::copy(CloneId Clone) {
  FlowGraph &G = Out.Graph;
  CloneId New = G.Clones.size();
  PointId First = G.Points.size();
  G.Clones.push_back(Old.Clones[Clone]);
  G.Clones.back().Entry = First;
  for (auto [N, Origin] :
       zip_equal(Bodies[Clone].Points, Bodies[Clone].Origins)) {
    for (std::vector<PointId> *List : Arrivals.lookup(Origin))
      List->push_back(G.Points.size());
    G.Points.push_back(N);
    G.Points.back().Clone = New;
    for (PointId &Next : G.Points.back().Successors)
      Next += First;
    if (N.Unwind)
      G.Points.back().Unwind += First;
  }
  Unlinked.emplace_back(New, Clone);
  return New;
}

CloneId Builder::shared(CloneId Clone) {
  auto [Known, IsNew] = Shared.try_emplace(Clone, Out.Graph.Clones.size());
  return IsNew ? copy(Clone) : Known->second;
}

void Builder::link(CloneId New, CloneId Clone) {
  for (auto [Index, N] : enumerate(Bodies[Clone].Points)) {
    if (N.What != Point::Call)
      continue;
    SmallVector<uint32_t, 2> Callees;
    for (CloneId Callee : N.Choices)
      Callees.push_back(isInlinedAt(N, Callee) ? copy(Callee) : shared(Callee));
    Out.Graph.Points[Out.Graph.Clones[New].Entry + Index].Choices = Callees;
  }
}

void Builder::numberPositions() {
  FlowGraph &G = Out.Graph;
  std::vector<std::pair<FlowGraph::StateId, PointId>> All;
  for (auto [Id, N] : enumerate(G.Points))
    if (N.What == Point::Syscall)
      for (FlowGraph::StateId State : std::exchange(N.Choices, {}))
        All.emplace_back(State, Id);
  sort(All);
  for (auto [State, Id] : All) {
    G.Points[Id].Choices.push_back(G.States.size());
    G.States.push_back({Old.States[State].Site, Old.States[State].Number});
    Out.StateOf.push_back(State);
    Out.PointOf.push_back(Id);
  }
}

std::optional<Skeleton> Builder::run() {
  FlowGraph &G = Out.Graph;
  for (const auto &[Address, Points] : Old.Landings)
    for (PointId Id : Points)
      Arrivals[Id].push_back(&G.Landings[Address]);
  for (PointId Id : Old.Resumptions)
    Arrivals[Id].push_back(&G.Resumptions);
  for (CloneId Root : Old.Roots)
    Loud.set(Root);
  std::vector<std::vector<PointId>> Members(Old.Clones.size());
  for (auto [Id, N] : enumerate(Old.Points))
    if (Loud[N.Clone])
      Members[N.Clone].push_back(Id);
  for (CloneId Clone : Loud.set_bits())
    contract(Clone, Members[Clone]);

  findPostorder();
  for (uint64_t Threshold = 2 * MostPoints; !chooseInlined(Threshold).fits();
       Threshold = Threshold * 3 / 4)
    if (!Threshold)
      return std::nullopt;

  G.Clones.push_back({nullptr, 0});
  G.Points.push_back({Point::Return});
  Shared[Quiet] = 0;
  for (CloneId Root : Old.Roots)
    G.Roots.push_back(shared(Root));
  G.Start = shared(Old.Start);
  if (Old.Handler) {
    G.Handler = shared(*Old.Handler);
    G.LoneHandler = shared(*Old.LoneHandler);
  }
  G.Broadcaster = Old.Broadcaster;
  DenseSet<CloneId> Setjmps(Old.Setjmps.begin(), Old.Setjmps.end());
  while (!Unlinked.empty()) {
    auto [New, Clone] = Unlinked.back();
    Unlinked.pop_back();
    link(New, Clone);
    if (Setjmps.contains(Clone))
      G.Setjmps.push_back(New);
  }
  numberPositions();
  return std::move(Out);
}

} // namespace

std::optional<Skeleton> makeSkeleton(const FlowGraph &Graph,
                                     const Order &Sets) {
  TimeTraceScope Timed("Sysweir: skeleton");
  return Builder(Graph, Sets).run();
}

} // namespace sysweir
