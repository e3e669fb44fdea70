// SPDX-License-Identifier: MIT
//
// The subset construction, over the positions of the skeleton. A split stands
// for the positions that a thread may be at, given all its calls so far, and
// its frontier for those that may come next.
//
// Where those positions show that much is behind the thread for good, it moves
// to a later phase. That phase's region is all that can be reached from where
// it is entered, so nothing is lost. Inside it, clones return only to the calls
// of the region, and arguments come only from those.
//
// A call that a handler may have made shows nothing. So each phase has one
// context for handlers, which knows only the latest call and stays in the
// phase, until a call comes that no handler makes.
//
// musl has every thread of a process repeat setuid and its like, in a handler.
// So a thread that has started another, and with that has peers, keeps those
// calls for as long as a peer may ask for them: in every later phase.

#include "solve/order/Phases.h"
#include "solve/order/Futures.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/TimeProfiler.h"
#include <linux/sched.h>

using namespace llvm;

namespace sysweir {
namespace {

using PointId = FlowGraph::PointId;
using CloneId = FlowGraph::CloneId;
using Positions = std::vector<Skeleton::Position>;

/// In all; and of those that one phase leads to, without peers and with them.
constexpr size_t MostPhases = 10, MostNewPhases[] = {5, 2};
/// In one phase, for each state, beside those that know only the latest call.
constexpr size_t SplitsPerState = 6, MostSplits = 2048;
/// What the kernel allocates for the splits, the contexts and their rules.
constexpr size_t MostBytes = 896 << 10;

size_t kernelBytes(const Policy &P) {
  constexpr size_t PerSplit = 72 + sizeof(sysflow_split), PerEntry = 8 + 2,
                   PerRule = 32 + sizeof(sysflow_rule);
  std::set<ArgumentRules> Lists;
  DenseSet<Policy::Row> Rows;
  size_t Bytes = P.Contexts.size() * P.nodeCount() * PerEntry;
  for (const Policy::Split &S : P.Splits) {
    Bytes += PerSplit + Rows.insert(S.Next).second * S.Next.getMemorySize();
    if (Lists.insert(S.Arguments).second)
      for (const auto &[Argument, Choices] : S.Arguments)
        Bytes += Choices.size() * PerRule;
  }
  return Bytes;
}

/// What does not depend on the bounds.
struct Subject {
  Subject(const Skeleton &Bones, const ArgumentHints &Hints)
      : Bones(Bones), Graph(Bones.Graph), Hints(Hints), Sets(Graph),
        AtStart(Graph, Hints), Ahead(Bones, AtStart, Hints.Architecture),
        Parts(Graph, Ahead.ever()) {}

  const Skeleton &Bones;
  const FlowGraph &Graph;
  const ArgumentHints &Hints;
  Order Sets;
  Arguments AtStart;
  Futures Ahead;
  Regions Parts;
};

/// A phase that splits lead to, and whose own splits are still to be made.
struct Plan {
  Future Keeps;
  bool HasPeers = false;
  Region Reach;
  std::vector<Arguments::Seed> Seeds;
  /// Those splits, each with its positions.
  std::vector<std::pair<uint32_t, Positions>> Entries;
};

/// Makes the splits of one phase.
class Explorer {
public:
  Explorer(Subject &S, Plan Own, uint32_t Phase, size_t Budget, Policy &P);
  /// Adds to \p Later, as far as it has \p Room.
  void run(std::vector<Plan> &Later, size_t Room);

private:
  struct Frontier {
    /// By node, the split that comes next.
    SmallVector<std::pair<uint32_t, uint32_t>, 0> Edges;
    /// The splits that have it.
    SmallVector<uint32_t, 1> Users;
  };

  /// The positions that may come, and whether the thread has found peers here.
  using Key = std::pair<BitVector, unsigned>;

  BitVector nextFrom(Order::Set Next) const {
    return S.Sets.asRow(std::move(Next)) &= Runs;
  }
  BitVector nextFrom(ArrayRef<Skeleton::Position> At) const;
  Policy::Row rowOf(const BitVector &Next) const;
  uint32_t nodeOf(ArrayRef<Skeleton::Position> At) const {
    return SYSFLOW_NODE_FIRST_STATE + S.Bones.StateOf[At[0]];
  }
  const Positions &anywhereIn(uint32_t Node) const {
    return Held[Node - SYSFLOW_NODE_FIRST_STATE];
  }
  ArgumentRules rulesAt(ArrayRef<Skeleton::Position> At) const;
  uint32_t addSplit(uint32_t Node, ArgumentRules Rules);
  void give(uint32_t Split, const Key &Next) {
    Frontiers[Next].Users.push_back(Split);
  }
  bool givesPeers(ArrayRef<Skeleton::Position> At) const;
  uint32_t splitFor(const Positions &At, bool HasPeers);
  Plan *laterPhaseFor(const Positions &At, bool HasPeers);
  void planPhases(std::vector<Plan> &Plans, size_t Room);
  void explore();
  uint32_t addContext();
  uint32_t addHandlerContext();
  void addContexts(uint32_t HandlerSplit);
  void hand(Plan &To, size_t FirstEntry) const;

  Subject &S;
  Plan Own;
  uint32_t Phase;
  size_t Budget;
  Policy &P;
  bool MayBroadcast;
  std::optional<CloneId> Handler;
  Arguments Known;
  /// Of positions: those that may come.
  BitVector Runs;
  /// By state, those that a thread may be at.
  std::vector<Positions> Held;
  std::vector<Order::Set> Past;
  std::vector<ArgumentRules> Rules;

  /// Null in the trial run, which only notes the futures that it sees.
  std::vector<Plan> *Later = nullptr;
  std::array<SetVector<Future>, 2> Seen;
  size_t FirstSplit = 0;
  std::map<std::pair<Positions, bool>, uint32_t> ByPositions;
  std::map<std::tuple<uint32_t, size_t, ArgumentRules>, uint32_t> ByFrontier;
  MapVector<Key, Frontier> Frontiers;
  /// By node, the split for a thread that has left a handler.
  std::vector<std::pair<uint32_t, uint32_t>> PastHandlers;
};

bool mayBroadcast(const FlowGraph &Graph, const Region &Reach) {
  return Graph.Broadcaster && any_of(Reach.Runs.set_bits(), [&](PointId Id) {
           return Graph.Clones[Graph.Points[Id].Clone].Code ==
                  Graph.Broadcaster;
         });
}

/// Adds it to what the phase reaches.
std::optional<CloneId> chooseHandler(const Subject &S, bool HearsBroadcasts,
                                     Plan &Phase) {
  std::optional<CloneId> Handler =
      HearsBroadcasts ? S.Graph.Handler : S.Graph.LoneHandler;
  if (Handler) {
    Phase.Reach |= S.Parts.below(*Handler);
    Phase.Seeds.emplace_back(*Handler, Passed());
  }
  return Handler;
}

Explorer::Explorer(Subject &S, Plan Planned, uint32_t Phase, size_t Budget,
                   Policy &P)
    : S(S), Own(std::move(Planned)), Phase(Phase), Budget(Budget), P(P),
      MayBroadcast(mayBroadcast(S.Graph, Own.Reach)),
      Handler(chooseHandler(S, MayBroadcast || Own.HasPeers, Own)),
      Known(S.Graph, S.Hints, Own.Seeds, &Own.Reach.Runs),
      Runs(S.Bones.PointOf.size()), Held(P.States.size()) {

  S.Sets.restrictTo(Own.Reach.Calls);
  S.Ahead.restrictTo(S.Parts, Own.Reach);
  BitVector IsHeld = Runs;
  for (const auto &[Split, At] : Own.Entries)
    for (Skeleton::Position Each : At)
      IsHeld.set(Each);
  for (auto [Each, Id] : enumerate(S.Bones.PointOf)) {
    const FlowGraph::Point &N = S.Graph.Points[Id];
    Runs[Each] = Own.Reach.Runs[Id] && Known.runs(N);
    bool Counts = Runs[Each] || IsHeld[Each];
    if (Counts)
      Held[S.Bones.StateOf[Each]].push_back(Each);
    Past.push_back(Counts ? S.Sets.past(N) : Order::Set());
    Rules.push_back(Counts ? Known.rulesAt(N, Each) : ArgumentRules());
  }
}

BitVector Explorer::nextFrom(ArrayRef<Skeleton::Position> At) const {
  Order::Set Next(Runs.size() + Order::Exits);
  for (Skeleton::Position Each : At)
    Next |= Past[Each];
  return nextFrom(std::move(Next));
}

Policy::Row Explorer::rowOf(const BitVector &Next) const {
  Policy::Row Row(P.States.size());
  for (unsigned Each : Next.set_bits())
    Row.set(S.Bones.StateOf[Each]);
  return Row;
}

ArgumentRules Explorer::rulesAt(ArrayRef<Skeleton::Position> At) const {
  std::optional<ArgumentRules> All;
  for (Skeleton::Position Each : At)
    if (Runs[Each] && (!All || !All->empty()))
      All = All ? unite(*All, Rules[Each]) : Rules[Each];
  return All.value_or(Rules[At[0]]);
}

uint32_t Explorer::addSplit(uint32_t Node, ArgumentRules Arguments) {
  P.Splits.push_back({Node, 0, {}, std::move(Arguments)});
  return P.Splits.size() - 1;
}

/// In a phase that has peers from its start, nothing needs to note that.
bool Explorer::givesPeers(ArrayRef<Skeleton::Position> At) const {
  const Policy::State &State = S.Graph.States[At[0]];
  auto Is = [&](StringRef Name) {
    return State.allows(*syscallNumber(P.Architecture, Name));
  };
  if (!MayBroadcast || Own.HasPeers || !(Is("clone") || Is("clone3")))
    return false;
  ArgumentRules Flags = rulesAt(At);
  return !Flags.count(0) || overlaps(Flags[0], {CLONE_SIGHAND, CLONE_SIGHAND});
}

Plan *Explorer::laterPhaseFor(const Positions &At, bool HasPeers) {
  std::optional<Future> Left = S.Ahead.of(At, HasPeers);
  if (!Left || *Left == S.Ahead.whole())
    return nullptr;
  if (!Later) {
    Seen[HasPeers].insert(*Left);
    return nullptr;
  }
  Plan *Best = nullptr;
  for (Plan &Each : *Later)
    if (!Left->test(Each.Keeps) && S.Ahead.whole().test(Each.Keeps) &&
        Each.HasPeers >= HasPeers &&
        (!Best || Each.Keeps.count() < Best->Keeps.count()))
      Best = &Each;
  return Best;
}

uint32_t Explorer::splitFor(const Positions &At, bool HasPeers) {
  if (auto Found = ByPositions.find({At, HasPeers}); Found != ByPositions.end())
    return Found->second;
  uint32_t &Split = ByPositions[{At, HasPeers}], Node = nodeOf(At);
  ArgumentRules Arguments = rulesAt(At);
  if (Plan *To = laterPhaseFor(At, HasPeers || Own.HasPeers)) {
    To->Entries.emplace_back(addSplit(Node, std::move(Arguments)), At);
    return Split = To->Entries.back().first;
  }

  Key Next = {nextFrom(At), HasPeers || givesPeers(At)};
  size_t Index = Frontiers.find(Next) - Frontiers.begin();
  if (auto Same = ByFrontier.find({Node, Index, Arguments});
      Same != ByFrontier.end())
    return Split = Same->second;
  // Few programs find peers, so those get no second set of splits.
  if ((HasPeers || P.Splits.size() - FirstSplit >= Budget) &&
      At != anywhereIn(Node))
    return Split = splitFor(anywhereIn(Node), HasPeers);
  give(Split = addSplit(Node, Arguments), Next);
  return ByFrontier[{Node, Index, Arguments}] = Split;
}

void Explorer::explore() {
  ByPositions.clear();
  ByFrontier.clear();
  Frontiers.clear();
  FirstSplit = P.Splits.size();
  if (!Phase)
    give(addSplit(SYSFLOW_NODE_START, {}),
         {nextFrom(S.Sets.from(S.Graph.Clones[S.Graph.Start].Entry)), false});
  for (const auto &[Split, At] : Own.Entries)
    give(Split, {nextFrom(At), givesPeers(At)});

  size_t Done = 0;
  auto Drain = [&] {
    for (; Done < Frontiers.size(); ++Done) {
      auto [Next, HasPeers] = Frontiers.begin()[Done].first;
      std::vector<Positions> ByState;
      for (unsigned Each : Next.set_bits()) {
        if (ByState.empty() || nodeOf(ByState.back()) != nodeOf(Each))
          ByState.emplace_back();
        ByState.back().push_back(Each);
      }
      for (const Positions &At : ByState) {
        uint32_t Split = splitFor(At, HasPeers);
        Frontiers.begin()[Done].second.Edges.emplace_back(nodeOf(At), Split);
      }
    }
  };
  Drain();
  // A thread that leaves a handler has forgotten whether it has found peers.
  bool MayHavePeers = any_of(
      Held, [&](const Positions &At) { return !At.empty() && givesPeers(At); });
  PastHandlers.clear();
  for (const Positions &At : Held)
    if (!At.empty() && Handler)
      PastHandlers.emplace_back(nodeOf(At), splitFor(At, MayHavePeers));
  Drain();
}

uint32_t Explorer::addContext() {
  P.Contexts.push_back(
      {Phase, std::vector<uint16_t>(P.nodeCount(), SYSFLOW_NO_SPLIT)});
  return P.Contexts.size() - 1;
}

/// Returns the split in which a handler begins. An edited signal frame leads
/// there too, by any node, so this context has them all.
uint32_t Explorer::addHandlerContext() {
  uint32_t Inside = addContext(), Outside = addContext();
  auto Add = [&](uint32_t Node, const BitVector &Next, uint32_t Context,
                 ArgumentRules Arguments = {}) {
    P.Splits.push_back({Node, Context, rowOf(Next), std::move(Arguments)});
    return P.Contexts[Inside].Splits[Node] = P.Splits.size() - 1;
  };
  auto From = [&](CloneId Root) {
    return nextFrom(S.Sets.from(S.Graph.Clones[Root].Entry));
  };
  Region Handling = S.Parts.below(*Handler);
  for (const Positions &At : Held) {
    if (At.empty())
      continue;
    bool MayBeHandlers = any_of(At, [&](Skeleton::Position Each) {
      return Handling.Runs[S.Bones.PointOf[Each]];
    });
    Add(nodeOf(At), nextFrom(At), MayBeHandlers ? Inside : Outside,
        rulesAt(At));
  }
  for (auto [Node, Split] : PastHandlers)
    P.Contexts[Outside].Splits[Node] = Split;
  for (auto [Index, L] : enumerate(P.Landings)) {
    BitVector Next(Runs.size());
    if (auto Found = S.Graph.Landings.find(L.Address);
        Found != S.Graph.Landings.end())
      for (PointId Id : Found->second)
        if (Own.Reach.Runs[Id])
          Next |= nextFrom(S.Sets.from(Id));
    Add(SYSFLOW_NODE_FIRST_STATE + P.States.size() + Index, Next, Inside);
  }
  if (!Phase)
    Add(SYSFLOW_NODE_START, From(S.Graph.Start), Inside);
  return P.Contexts[Outside].Splits[SYSFLOW_NODE_HANDLER] =
             Add(SYSFLOW_NODE_HANDLER, From(*Handler), Inside);
}

/// Frontiers share a context as long as they agree on the nodes of both.
void Explorer::addContexts(uint32_t HandlerSplit) {
  size_t First = P.Contexts.size();
  for (const auto &[Next, F] : Frontiers) {
    size_t Context = First;
    while (Context < P.Contexts.size() &&
           any_of(
               F.Edges,
               [&](auto Edge) {
                 return !is_contained({uint32_t(SYSFLOW_NO_SPLIT), Edge.second},
                                      P.Contexts[Context].Splits[Edge.first]);
               }))
      ++Context;
    if (Context == P.Contexts.size())
      P.Contexts[addContext()].Splits[SYSFLOW_NODE_HANDLER] = HandlerSplit;
    for (auto [Node, Split] : F.Edges)
      P.Contexts[Context].Splits[Node] = Split;
    Policy::Row Row = rowOf(Next.first);
    for (uint32_t Split : F.Users) {
      P.Splits[Split].Context = Context;
      P.Splits[Split].Next = Row;
    }
  }
}

/// Adds to a later phase what this one's entries into it can reach.
void Explorer::hand(Plan &To, size_t FirstEntry) const {
  std::vector<PointId> Syscalls;
  for (const auto &[Split, At] : drop_begin(To.Entries, FirstEntry))
    for (Skeleton::Position Each : At)
      Syscalls.push_back(S.Bones.PointOf[Each]);
  if (Syscalls.empty())
    return;
  Region More = S.Parts.after(Own.Reach, Syscalls);
  for (CloneId Clone : More.Entered.set_bits())
    if (Known.passedTo(Clone) || !S.Graph.Resumptions.empty())
      To.Seeds.emplace_back(Clone, Known.passedTo(Clone).value_or(Passed()));

  To.Reach |= More;
}

void Explorer::planPhases(std::vector<Plan> &Plans, size_t Room) {
  explore();
  P.Splits.resize(FirstSplit);
  for (bool HasPeers : {false, true}) {
    std::vector<Future> Planned;
    // This phase may keep more than the estimate that it was made for. Another
    // for the same estimate would do no better.
    if (Phase && Own.HasPeers >= HasPeers)
      Planned.push_back(Own.Keeps);
    for (const Plan &Each : Plans)
      if (Each.HasPeers >= HasPeers)
        Planned.push_back(Each.Keeps);
    for (Future &Keeps :
         S.Ahead.choose({Seen[HasPeers].begin(), Seen[HasPeers].end()}, Planned,
                        std::min(Room, MostNewPhases[HasPeers]))) {
      Plans.push_back({std::move(Keeps), HasPeers});
      --Room;
    }
  }
}

void Explorer::run(std::vector<Plan> &Plans, size_t Room) {
  if (Room)
    planPhases(Plans, Room);
  std::vector<size_t> Counts;
  Counts.reserve(Plans.size());
  for (const Plan &Each : Plans)
    Counts.push_back(Each.Entries.size());
  Later = &Plans;
  explore();
  for (auto [Each, Count] : zip_equal(Plans, Counts))
    hand(Each, Count);
  erase_if(Plans, [](const Plan &Each) { return Each.Entries.empty(); });

  // A program starts in the first context, by the first split.
  if (!Phase)
    P.Contexts[addContext()].Splits[SYSFLOW_NODE_START] = 0;
  addContexts(Handler ? addHandlerContext() : SYSFLOW_NO_SPLIT);
}

/// Returns false if it has made several phases, and none of them sheds a thing.
bool split(Subject &S, size_t Phases, size_t Budget, Policy &P) {
  std::vector<Future> Kept;
  std::vector<Plan> Plans(1);
  for (CloneId Root :
       {S.Graph.Start, S.Graph.LoneHandler.value_or(S.Graph.Start)}) {
    Plans[0].Reach |= S.Parts.below(Root);
    Plans[0].Seeds.emplace_back(Root, Passed());
  }
  for (uint32_t Phase = 0; !Plans.empty(); ++Phase) {
    // All that lead to it are wider, and so have been made.
    auto Widest = max_element(Plans, [](const Plan &A, const Plan &B) {
      return A.Keeps.count() < B.Keeps.count();
    });
    Explorer Next(S, std::move(*Widest), Phase, Budget, P);
    Plans.erase(Widest);
    Kept.push_back(S.Ahead.whole());
    Next.run(Plans, Phases - (Phase + 1 + Plans.size()));
  }
  return Kept.size() == 1 || !all_equal(Kept);
}

void addSplits(const FlowGraph &Graph, const Order &Sets,
               const ArgumentHints &Hints, Policy &P) {
  TimeTraceScope Timed("Sysweir: phases");
  std::optional<Skeleton> Bones = makeSkeleton(Graph, Sets);
  if (!Bones || Bones->PointOf.empty())
    return;
  Subject S(*Bones, Hints);
  size_t Phases = MostPhases;
  for (size_t Budget = std::min(SplitsPerState * P.States.size(), MostSplits);
       Phases;) {
    bool PhasesPay = split(S, Phases, Budget, P);
    size_t Bytes = kernelBytes(P);
    if (PhasesPay && Bytes <= MostBytes)
      return;
    P.Splits.clear();
    P.Contexts.clear();
    if (!PhasesPay) {
      Phases = 1;
      continue;
    }
    // The phases go last, as they are what takes calls away for good.
    if (!Budget)
      Phases /= 2;
    Budget =
        Budget > P.States.size() / 2 ? Budget * MostBytes / Bytes * 3 / 4 : 0;
  }
}

} // namespace

void addStates(const FlowGraph &Graph, const ArgumentHints &Hints, Policy &P) {
  P.States = Graph.States;
  if (!P.hasFlow())
    return;
  Order Sets(Graph);
  Sets.fillRows(P);
  addSplits(Graph, Sets, Hints, P);
}

} // namespace sysweir
