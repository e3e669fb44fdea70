// SPDX-License-Identifier: MIT
//
// Constant propagation over the clones, from callers to callees. Each clone is
// evaluated with the join of what its callers pass, until nothing grows.
// Nothing is followed through results, nor through memory that anything but the
// function itself can reach.

#include "solve/order/Arguments.h"
#include "runtime/Musl.h"
#include "solve/values/Strings.h"
#include "sysweir/Powers.h"
#include "llvm/Support/TimeProfiler.h"

using namespace llvm;

namespace sysweir {

using Point = FlowGraph::Point;
using CloneId = FlowGraph::CloneId;

/// The kernel tries an argument's rules in turn, so they are kept few unless it
/// is a selector.
static constexpr size_t MostPlainRules = 4;
/// How often a clone is evaluated before what still grows is given up.
static constexpr unsigned TurnsBeforeWidening = 8;

ArgumentHints::ArgumentHints(const CallGraph &Live, const FlowGraph &Graph)
    : Architecture(Live.program().File->image().arch()) {
  for (const Node &F : Live.routines()) {
    if (musl::isFopen(F.module(), *F.Body) && opensOnlyToRead(Live, F))
      OpensToRead = &F;
    if (musl::isSyscall(F.module(), *F.Body))
      Syscall = &F;
  }

  BitVector ReturnsTwice(Graph.Clones.size());
  for (CloneId Setjmp : Graph.Setjmps)
    ReturnsTwice.set(Setjmp);
  for (const Point &N : Graph.Points)
    for (uint32_t State :
         N.What == Point::Syscall ? ArrayRef(N.Choices) : std::nullopt)
      if (std::optional<uint32_t> Number = Graph.States[State].Number;
          Number &&
          is_contained({"vfork", "clone"}, syscallName(Architecture, *Number)))
        ReturnsTwice.set(N.Clone);
  // A stub may jump there, as sigsetjmp does.
  for (bool Grew = !Live.program().File->hasFacts();
       std::exchange(Grew, false);) {
    for (const Point &N : Graph.Points) {
      const Node *Caller = Graph.Clones[N.Clone].Code;
      if (N.What != Point::Call || !Caller || N.IsIndirect ||
          none_of(N.Choices, [&](CloneId C) { return ReturnsTwice[C]; }))
        continue;
      std::optional<uint32_t> Number = Caller->function().blockAt(N.Address);
      if (!Number || Caller->blocks()[*Number].What == Block::Call)
        Opaque.insert(Caller);
      else if (!ReturnsTwice[N.Clone])
        Grew = ReturnsTwice[N.Clone] = true;
    }
  }
}

BitVector findLoudClones(const FlowGraph &Graph) {
  std::vector<SmallVector<CloneId, 2>> Callers(Graph.Clones.size());
  SetVector<CloneId> Work;
  Work.insert(Graph.Setjmps.begin(), Graph.Setjmps.end());
  Work.insert(Graph.Throwers.begin(), Graph.Throwers.end());
  for (const auto &[Address, Points] : Graph.Landings)
    for (FlowGraph::PointId Id : Points)
      Work.insert(Graph.Points[Id].Clone);
  for (FlowGraph::PointId Id : Graph.Resumptions)
    Work.insert(Graph.Points[Id].Clone);
  for (const Point &N : Graph.Points) {
    if (N.What == Point::Call)
      for (CloneId Callee : N.Choices)
        Callers[Callee].push_back(N.Clone);
    else if (N.What == Point::LongJump ||
             (N.What == Point::Syscall && !N.Choices.empty()))
      Work.insert(N.Clone);
  }
  BitVector Loud(Graph.Clones.size());
  for (size_t I = 0; I < Work.size(); ++I) {
    Loud.set(Work[I]);
    Work.insert(Callers[Work[I]].begin(), Callers[Work[I]].end());
  }
  return Loud;
}

/// Returns whether \p Into has changed.
static bool join(std::optional<Passed> &Into, const Passed &More, bool Widens) {
  Passed Both;
  for (const auto &[R, Old] : Into ? *Into : More) {
    auto New = More.find(R);
    if (New == More.end())
      continue;
    std::vector<uint64_t> All;
    std::set_union(Old.begin(), Old.end(), New->second.begin(),
                   New->second.end(), std::back_inserter(All));
    if (All.size() <= (Widens ? Old.size() : SYSFLOW_MAX_CHOICES))
      Both[R] = std::move(All);
  }
  return std::exchange(Into, Both) != Both;
}

/// Callers before callees, but for recursion.
static std::vector<uint32_t>
rankClones(ArrayRef<SmallVector<const Point *, 0>> Calls,
           ArrayRef<Arguments::Seed> Seeds) {
  constexpr uint32_t Unseen = UINT32_MAX;
  std::vector<uint32_t> Rank(Calls.size(), Unseen);
  uint32_t Next = Calls.size();
  std::vector<std::pair<CloneId, bool>> Stack;
  for (const auto &[Clone, Constants] : Seeds)
    Stack.emplace_back(Clone, false);
  while (!Stack.empty()) {
    auto [Clone, IsDone] = Stack.back();
    Stack.pop_back();
    if (IsDone) {
      Rank[Clone] = --Next;
    } else if (Rank[Clone] == Unseen) {
      Rank[Clone] = 0;
      Stack.emplace_back(Clone, true);
      for (const Point *N : Calls[Clone])
        for (CloneId Callee : N->Choices)
          if (Rank[Callee] == Unseen)
            Stack.emplace_back(Callee, false);
    }
  }
  return Rank;
}

static std::vector<Arguments::Seed> rootsOf(const FlowGraph &Graph) {
  std::vector<Arguments::Seed> Seeds;
  Seeds.reserve(Graph.Roots.size());
  for (CloneId Root : Graph.Roots)
    Seeds.emplace_back(Root, Passed());
  return Seeds;
}

Arguments::Arguments(const FlowGraph &Graph, const ArgumentHints &Hints)
    : Arguments(Graph, Hints, rootsOf(Graph), nullptr) {}

Arguments::Arguments(const FlowGraph &Graph, const ArgumentHints &Hints,
                     ArrayRef<Seed> Seeds, const BitVector *Region)
    : Graph(Graph), Hints(Hints), Given(Graph.Clones.size()),
      Evaluated(Graph.Clones.size()) {
  TimeTraceScope Timed("Sysweir: arguments");
  std::vector<SmallVector<const Point *, 0>> Calls(Graph.Clones.size());
  for (auto [Id, N] : enumerate(Graph.Points))
    if (N.What == Point::Call && (!Region || Region->test(Id)))
      Calls[N.Clone].push_back(&N);
  BitVector Loud = findLoudClones(Graph);
  std::vector<uint32_t> Rank = rankClones(Calls, Seeds);
  std::vector<unsigned> Turns(Graph.Clones.size());
  std::set<std::pair<uint32_t, CloneId>> Work;
  auto Enter = [&](CloneId Clone, const Passed &Constants) {
    bool Counts = Loud[Clone] && !Graph.Clones[Clone].IsInside;
    if (join(Given[Clone], Counts ? Constants : Passed(),
             Turns[Clone] >= TurnsBeforeWidening))
      Work.emplace(Rank[Clone], Clone);
  };

  for (const auto &[Clone, Constants] : Seeds)
    Enter(Clone, Constants);
  while (!Work.empty()) {
    CloneId Clone = Work.extract(Work.begin()).value().second;
    const Node *Code = Graph.Clones[Clone].Code;
    ++Turns[Clone];
    if (Code && Loud[Clone] && !Hints.Opaque.contains(Code))
      Evaluated[Clone] = &Code->function().under(*Given[Clone]);
    const Evaluation *Known = Evaluated[Clone];
    for (const Point *N : Calls[Clone]) {
      Passed Constants = Known ? Known->argumentsAt(N->Address) : Passed();
      if (!Known || Known->reaches(N->Address))
        for (CloneId Callee : N->Choices)
          Enter(Callee, Constants);
    }
  }
}

bool Arguments::runs(const Point &N) const {
  return Given[N.Clone] &&
         (!Evaluated[N.Clone] || Evaluated[N.Clone]->reaches(N.Address));
}

ArgumentRules Arguments::rulesAt(const Point &N,
                                 FlowGraph::StateId State) const {
  const Node *Code = Graph.Clones[N.Clone].Code;
  std::optional<uint32_t> Number = Graph.States[State].Number;
  if (!Number || !Evaluated[N.Clone])
    return {};
  Arch A = Hints.Architecture;
  AllowedCalls Call{A, {*Number}};
  for (auto [Index, R] :
       enumerate(Code->function().convention().SyscallArguments)) {
    const std::vector<uint64_t> *Values =
        Evaluated[N.Clone]->constantsAt(N.Address, R);
    if (ArrayRef<Reg> Own = Code->function().convention().Arguments;
        Code == Hints.Syscall && Index + 1 < Own.size())
      if (auto Found = Given[N.Clone]->find(Own[Index + 1]);
          Found != Given[N.Clone]->end())
        Values = &Found->second;
    uint64_t Mask = Values ? argumentMask(A, *Number, Index) : 0;
    if (!Mask || Values->empty())
      continue;
    Rules Choices;
    for (uint64_t Value : *Values)
      Choices.push_back({Mask, Value & Mask});
    size_t Most =
        Choices.size() > MostPlainRules && isSelector(A, *Number, Index)
            ? SYSFLOW_MAX_CHOICES
            : MostPlainRules;
    Call.restrict(*Number, Index, simplify(std::move(Choices), Most));
  }
  if (Code == Hints.OpensToRead)
    for (const Grant &G : cantFail(parseGrants(A, false, "write-files")))
      if (G.Number == Number && G.When.Mask)
        withhold(Call, G);
  return Call.Arguments[*Number];
}

void constrainStates(FlowGraph &Graph, const ArgumentHints &Hints) {
  std::vector<std::optional<ArgumentRules>> ByState(Graph.States.size());
  Arguments Found(Graph, Hints);
  for (Point &N : Graph.Points) {
    if (N.What != Point::Call && N.What != Point::Syscall)
      continue;
    if (!Found.runs(N))
      N = {Point::Plain, false, N.Clone};
    for (uint32_t State :
         N.What == Point::Syscall ? ArrayRef(N.Choices) : std::nullopt) {
      ArgumentRules Own = Found.rulesAt(N, State);
      ByState[State] = ByState[State] ? unite(*ByState[State], Own) : Own;
    }
  }

  std::vector<uint32_t> Renumbered;
  std::vector<Policy::State> Kept;
  for (auto [S, Rules] : zip_equal(Graph.States, ByState)) {
    Renumbered.push_back(Kept.size());
    if (Rules)
      Kept.emplace_back(S).Arguments = std::move(*Rules);
  }
  Graph.States = std::move(Kept);
  for (Point &N : Graph.Points)
    if (N.What == Point::Syscall)
      for (uint32_t &State : N.Choices)
        State = Renumbered[State];
}

} // namespace sysweir
