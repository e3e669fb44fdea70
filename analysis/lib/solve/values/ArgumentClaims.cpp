// SPDX-License-Identifier: MIT
//
// Follows the number of each site back through its wrappers, and with it the
// arguments. Where a caller chooses a call whose arguments a filter constrains,
// those are followed on to where they are chosen.

#include "runtime/Libc.h"
#include "solve/values/Claims.h"
#include "sysweir/Powers.h"

using namespace llvm;

namespace sysweir {
namespace {

/// No later argument is constrained.
constexpr unsigned Followed = 4;
/// In terms of a routine's registers on entry. Null is unknown.
using Values = std::array<const Choices *, Followed>;

/// By call and argument, the values that give a power. None for a selector.
using Constrained = std::map<uint32_t, std::map<unsigned, Rules>>;

Constrained findConstrained(Arch A) {
  Constrained All;
  for (const Grant &G : allGrants(A, /*LoadsLibraries=*/false))
    if (G.When.Mask || hasFallback(A, G.Number))
      All[G.Number][G.Argument].push_back(G.When);
  for (auto [Number, Argument] : filteredSelectors(A))
    All[Number][Argument];
  return All;
}

bool changesRightsOfCode(const Scope &Files) {
  return any_of(Files.files(), [](const Loaded &File) {
    return File.object().ChangesRightsOfCode;
  });
}

class Tracer {
public:
  Tracer(const StockGraph &Graph, Claims &Found)
      : Graph(Graph), Found(Found), A(Graph.program().object().image().arch()),
        Wanted(findConstrained(A)) {}
  void traceSite(Location Site);

private:
  void trace(Location Where, Reg Number, Values Given);
  Values atCaller(Location Call, const Values &Given);
  std::optional<std::vector<ReachingDef>> behindOpen(const Node &F) const;
  void claim(uint32_t Number, unsigned Argument, const ReachingDef &By);

  const StockGraph &Graph;
  Claims &Found;
  Arch A;
  Constrained Wanted;
  ValueDomain Domain;
  DenseSet<NodeId> LookedBehind;
  std::set<std::tuple<NodeId, Reg, Values>> Seen;
  std::vector<std::tuple<Location, Reg, Values>> Work;
};

/// Where the flags of openat come from, if \p F is known to take them from its
/// callers. Those that only read may be left out.
std::optional<std::vector<ReachingDef>>
Tracer::behindOpen(const Node &F) const {
  auto DefsOf = [&](const libc::NameTaker &Taker) {
    std::optional<std::vector<ReachingDef>> Defs;
    for (uint32_t Index : F.In->object().definitions(Taker.Function))
      if (F.In->object().Symbols[Index].Address == F.entry())
        Defs = reachingDefsOfArgument(
            Graph, F.Id, F.function().convention().Arguments[*Taker.Argument]);
    return Defs;
  };
  for (const libc::NameTaker &Taker : libc::TakersOfOpenFlags)
    if (auto Flags = DefsOf(Taker))
      return Flags;
  auto Modes = DefsOf(libc::TakerOfMode);
  if (!Modes)
    return std::nullopt;
  erase_if(*Modes, [&](const ReachingDef &By) {
    const Loaded *In = Graph[By.Where.Node].In;
    StringRef Mode =
        By.Value
            ? In->object().stringAt(*By.Value - In->File->base()).value_or("")
            : "";
    return Mode.starts_with("r") && !Mode.contains('+');
  });
  for (ReachingDef &By : *Modes)
    By.Value.reset();
  return Modes;
}

void Tracer::claim(uint32_t Number, unsigned Argument, const ReachingDef &By) {
  const Node &Chooser = Graph[By.Where.Node];
  auto Add = [&](Rule R) {
    Found.add({Claim::Argument, Number, "", Argument, R}, {By.Where});
  };
  std::string Call = syscallName(A, Number);
  bool IsLibcs = Chooser.Body && !By.IsBeyondCalls && Graph.scope().loader() &&
                 Graph.scope().isLibc(*Chooser.In);
  bool IsKnown = By.Value && !isNear(Chooser.module().base(), *By.Value);
  const Rules &Powerful = Wanted[Number][Argument];
  if (IsLibcs && is_contained(libc::ChoosesHarmlessly, Call))
    return;
  // It writes only as it starts a program. See addLoaderCalls().
  if (IsLibcs && Call == "openat" && Chooser.In == Graph.scope().loader() &&
      !Graph.scope().isMusl())
    return;
  if (IsLibcs && Call == "openat") {
    if (auto Defs = behindOpen(Chooser)) {
      if (LookedBehind.insert(Chooser.Id).second)
        for (const ReachingDef &Earlier : *Defs)
          claim(Number, Argument, Earlier);
      return;
    }
  }
  if (IsLibcs && !IsKnown && Call == "socket")
    for (uint32_t Family : libc::ComputedFamilies)
      Add({UINT32_MAX, Family});
  else if (!IsKnown)
    Add({});
  else if (Rule Own = {UINT32_MAX, uint32_t(*By.Value)};
           Powerful.empty() || overlaps(Powerful, Own))
    Add(Own);
}

Values Tracer::atCaller(Location Call, const Values &Given) {
  const Evaluation &Known = Graph[Call.Node].function().under({});
  Values Outer = {};
  for (auto [Inner, Own] : zip_equal(Given, Outer)) {
    if (!Inner)
      continue;
    Value All = Domain.known({Inner->Constants});
    for (Reg R : registersIn(Inner->Registers)) {
      const Choices *Set = Known.valueAt(Call.At, R);
      All = Set && All.Set ? Domain.join(All, Domain.known(*Set)) : Value();
    }
    Own = All.Set;
  }
  return Outer;
}

void Tracer::trace(Location Where, Reg Number, Values Given) {
  const Choices *Numbers =
      Graph[Where.Node].function().under({}).valueAt(Where.At, Number);
  if (!Numbers)
    return;
  for (uint32_t Call : Numbers->Constants) {
    auto Own = Wanted.find(Call);
    if (Own == Wanted.end())
      continue;
    // Its flags are out of sight, so all that counts is who makes it.
    if (hasFallback(A, Call)) {
      claim(Call, 0, {Where});
      continue;
    }
    for (unsigned Argument : make_first_range(Own->second))
      for (const ReachingDef &By :
           reachingDefsOf(Graph, Where, Given[Argument]))
        claim(Call, Argument, By);
  }
  for (Reg R : registersIn(Numbers->Registers))
    if (Seen.emplace(Where.Node, R, Given).second)
      for (uint32_t Index : Graph[Where.Node].Incoming)
        // Unknown callers leave a gap, and an incomplete policy has no rules.
        for (Location Call : callsBy(Graph, Graph.edge(Index))
                                 .value_or(std::vector<Location>()))
          Work.emplace_back(Call, R, atCaller(Call, Given));
}

void Tracer::traceSite(Location Site) {
  Function &Code = Graph[Site.Node].function();
  Values Given = {};
  for (auto [Own, R] : zip_first(Given, Code.convention().SyscallArguments))
    Own = Code.under({}).valueAt(Site.At, R);
  for (Work = {{Site, Code.convention().SyscallNumber, Given}};
       !Work.empty();) {
    auto [Where, Number, Held] = Work.back();
    Work.pop_back();
    trace(Where, Number, Held);
  }
}

} // namespace

void claimArguments(const StockGraph &Graph, Claims &Found) {
  Tracer Through(Graph, Found);
  for (const Node &N : Graph.nodes())
    for (uint64_t Site : N.Body ? ArrayRef(N.Body->Sites) : std::nullopt)
      Through.traceSite({N.Id, Site});
}

AllowedCalls rulesFrom(const StockGraph &Graph, SyscallSet Syscalls,
                       ArrayRef<const Claim *> Held) {
  Arch A = Graph.program().object().image().arch();
  AllowedCalls Claimed{
      A, std::move(Syscalls), {}, bool(Graph.scope().loader())};
  std::map<std::pair<uint32_t, unsigned>, Rules> ByArgument;
  for (const Claim *Each : Held)
    ByArgument[{Each->Number, Each->Which}].push_back(Each->Values);
  for (const auto &[Number, Arguments] : findConstrained(A))
    for (unsigned Argument : make_first_range(Arguments))
      Claimed.restrict(
          Number, Argument,
          simplify(ByArgument[{Number, Argument}], SYSFLOW_MAX_CHOICES));
  if (changesRightsOfCode(Graph.scope()))
    for (StringRef Name : {"mmap", "mprotect"})
      Claimed.Arguments.erase(*syscallNumber(A, Name));
  // Falling back would take nothing away.
  if (uint32_t Clone = *syscallNumber(A, "clone");
      !Claimed.Syscalls.count(Clone) || !ByArgument[{Clone, 0}].empty())
    Claimed.Arguments.erase(*syscallNumber(A, "clone3"));
  return coarsen(Claimed);
}

} // namespace sysweir
