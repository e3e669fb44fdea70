// SPDX-License-Identifier: MIT
//
// Copies each function into the graph once for every context in which it is
// called, so that a wrapper shared by many callers makes only the call that
// each of them asked for. A context is the system call numbers that are passed,
// and the variant that the other constants choose.

#include "solve/order/FlowGraph.h"
#include "runtime/Musl.h"
#include "llvm/Support/TimeProfiler.h"

using namespace llvm;

namespace sysweir {
namespace {

using Point = FlowGraph::Point;
using PointId = FlowGraph::PointId;
using CloneId = FlowGraph::CloneId;

/// Bounds the copies of one function. Later contexts share the unknown one.
constexpr unsigned MaxContexts = 4096;

class Builder {
public:
  Builder(const CallGraph &Live, const CallTargets &Targets, Numbers &Found,
          Variants &Specialised, const StackUse &Stacks)
      : Live(Live), Program(*Live.program().File), Targets(Targets),
        Found(Found), Stacks(Stacks), Specialised(Specialised),
        ContextCounts(Live.nodes().size()),
        StartsThreads(any_of(Live.routines(), [&](const Node &F) {
          return F.is(musl::StartsThreads);
        })) {}
  FlowGraph run(const GeneratedCode &Generated);

private:
  /// A site, whether it takes any number, and the number or the size of a
  /// range. It sorts as the states of a policy do.
  using StateKey = std::tuple<uint64_t, bool, uint32_t>;

  /// What reaches one of libc's helpers through memory, where no context can
  /// follow it.
  struct Request {
    /// The helper calls a function whose address this one takes.
    const Node *Sender = nullptr;
    const Choices *Numbers = nullptr;
  };

  CloneId addClone(const Node *Code, size_t Count);
  PointId addPoint(CloneId Clone, Point::Kind What);
  /// \p Paths is null if the caller's constants choose nothing. One clone
  /// serves for all the ways into a routine past its entry.
  CloneId cloneFor(const Node &F, Context Given, const Variant *Paths,
                   bool IsInside = false);
  CloneId cloneFor(const Node &F, bool IsInside = false) {
    return cloneFor(F, Found.unknownContext(F), nullptr, IsInside);
  }
  bool isSideEntry(const Edge &E) const {
    return E.IsInside && Found.mayRun(E.From) &&
           !(E.What == Edge::Pointer && Live[E.To].function().isCase(E.At));
  }
  void fillPending();
  void fill(CloneId Id, PointId First, const Context &Given,
            const Variant &Paths);
  void addLandings(const Node &F, PointId First, ArrayRef<LandingPad> Pads);
  PointId addThrow(CloneId Clone) {
    return Stacks.Throwers.empty() ? 0 : addPoint(Clone, Point::Throw);
  }
  PointId addCall(CloneId Clone, CloneId Callee, SmallVector<PointId, 2> Next);
  CloneId entryOf(const Loaded &In) {
    return cloneFor(*Live.find(In, In.File->image().entry()));
  }
  bool mayThrow(CloneId Root) const;
  SmallVector<uint32_t, 2> calleesOf(CloneId Id, const Context &Given,
                                     const Variant &Paths, uint32_t Number);
  SmallVector<uint32_t, 2> statesOf(CloneId Id, const Context &Given,
                                    uint64_t Site);
  bool isRestorer(const Node &F);
  uint32_t stateFor(StateKey Key) {
    return States.try_emplace(Key, States.size()).first->second;
  }
  std::optional<Request> requestOf(CloneId Caller, const Block &Call,
                                   const Node &Callee);
  CloneId cloneFor(const Node &F, Request Asked);
  std::vector<const Node *> takenBy(const Node &F) const;
  void addPool();
  void fillPool(CloneId Id, SmallVector<uint32_t, 2> Members);
  void addGeneratedCode(const GeneratedCode &Generated);
  CloneId addHandler(ArrayRef<const Node *> Named);
  void addHandlers();
  void numberStates();

  bool mayBe(const Choices *Set, StringRef Name) const {
    std::optional<uint32_t> Number =
        syscallNumber(Program.image().arch(), Name);
    return Number && (!Set || is_contained(Set->Constants, *Number));
  }

  const CallGraph &Live;
  const Module &Program;
  const CallTargets &Targets;
  Numbers &Found;
  const StackUse &Stacks;
  Variants &Specialised;
  FlowGraph G;
  CloneId Pool = 0;
  /// The parts of it for calls that set fewer argument slots.
  std::array<CloneId, Place::IntegerSlots + 1> PoolBySlots = {};
  DenseMap<CloneId, Request> Requests;
  /// By the policy's address.
  std::set<uint64_t> PoolEntries;
  std::vector<PointId> AllPads;
  std::map<std::tuple<NodeId, Context, const Variant *, bool>, CloneId> Known;
  std::vector<unsigned> ContextCounts;
  std::vector<std::tuple<CloneId, PointId, Context, const Variant *>> Pending;
  std::map<StateKey, uint32_t> States;
  bool StartsThreads;
  bool InstallsHandlers = false;
};

CloneId Builder::addClone(const Node *Code, size_t Count) {
  Point Blank;
  Blank.Clone = G.Clones.size();
  G.Clones.push_back({Code, PointId(G.Points.size())});
  G.Points.resize(G.Points.size() + Count, Blank);
  return Blank.Clone;
}

PointId Builder::addPoint(CloneId Clone, Point::Kind What) {
  G.Points.push_back({What, false, Clone});
  return G.Points.size() - 1;
}

PointId Builder::addCall(CloneId Clone, CloneId Callee,
                         SmallVector<PointId, 2> Next) {
  G.Points.push_back(
      {Point::Call, true, Clone, Xref::Nowhere, std::move(Next), {Callee}});
  return G.Points.size() - 1;
}

CloneId Builder::cloneFor(const Node &F, Context Given, const Variant *Paths,
                          bool IsInside) {
  assert(Given.size() == size_t(popcount(Found.numberRegisters(F))) &&
         "a context has a set for each number register");
  if (!Paths)
    Paths = &Specialised.forAnyCaller(F);
  if (!Known.count({F.Id, Given, Paths, IsInside}) &&
      ++ContextCounts[F.Id] > MaxContexts) {
    Given = Found.unknownContext(F);
    Paths = &Specialised.forAnyCaller(F);
  }
  auto [Entry, IsNew] = Known.try_emplace({F.Id, Given, Paths, IsInside});
  if (!IsNew)
    return Entry->second;
  CloneId Id = Entry->second = addClone(&F, F.blocks().size());
  PointId First = G.Clones[Id].Entry;
  Pending.emplace_back(Id, First, std::move(Given), Paths);
  if (IsInside) {
    G.Clones[Id].IsInside = true;
    G.Clones[Id].Entry = addPoint(Id, Point::Plain);
    for (uint32_t Index : F.Incoming)
      if (const Edge &E = Live.edge(Index); isSideEntry(E))
        G.Points.back().Successors.push_back(
            First + F.function().blockAt(E.At).value_or(0));
  }
  return Id;
}

/// Without these, a new thread could run what posix_spawn's child does, and
/// setrlimit could lead to setuid.
std::optional<Builder::Request>
Builder::requestOf(CloneId Caller, const Block &Call, const Node &Callee) {
  const Node &F = *G.Clones[Caller].Code;

  const Choices *Numbers = Requests.lookup(Caller).Numbers;
  if (Callee.is(musl::SendsNumber) && Live.calleeAt(F, Call)) {
    Numbers = Found.registerAt({F.Id, Call.Last},
                               Program.machine().convention().Arguments[0]);
    return Request{nullptr, Numbers && !Numbers->Registers ? Numbers : nullptr};
  }
  if ((Callee.is(musl::Clone) || Callee.is(musl::Broadcasts)) &&
      F.is(musl::PassesOwnFunction))
    return Request{&F, Numbers};
  if (Numbers && Callee.is(musl::ReceivesNumber))
    return Request{nullptr, Numbers};
  return std::nullopt;
}

CloneId Builder::cloneFor(const Node &F, Request Asked) {
  CloneId Id = addClone(&F, F.blocks().size());
  Pending.emplace_back(Id, G.Clones[Id].Entry, Found.unknownContext(F),
                       &Specialised.forAnyCaller(F));
  Requests[Id] = Asked;
  return Id;
}

std::vector<const Node *> Builder::takenBy(const Node &F) const {
  std::vector<const Node *> Taken;
  for (uint32_t Index : F.Outgoing)
    if (const Edge &E = Live.edge(Index);
        E.What == Edge::Pointer && Live[E.To].Body)
      Taken.push_back(&Live[E.To]);
  return Taken;
}

void Builder::fillPending() {
  while (!Pending.empty()) {
    auto [Id, First, Given, Paths] = std::move(Pending.back());
    Pending.pop_back();
    fill(Id, First, Given, *Paths);
  }
}

SmallVector<uint32_t, 2> Builder::calleesOf(CloneId Id, const Context &Given,
                                            const Variant &Paths,
                                            uint32_t Number) {
  const Node &F = *G.Clones[Id].Code;
  const Block &B = F.blocks()[Number];
  auto Chosen = Paths.Callees.find(Number);
  SmallVector<uint32_t, 2> Clones;
  auto Add = [&](const Node &Callee) {
    std::optional<Request> Asked = requestOf(Id, B, Callee);
    Clones.push_back(
        Asked ? cloneFor(Callee, *Asked)
              : cloneFor(
                    Callee, Found.contextOfCall({F.Id, B.Last}, Given, Callee),
                    Chosen == Paths.Callees.end() ? nullptr : Chosen->second));
  };
  for (const Edge *E : Live.callsAt(F, B)) {
    if (E->IsInside)
      Clones.push_back(cloneFor(Live[E->To], /*IsInside=*/true));
    else
      Add(Live[E->To]);
  }
  Callees Reached = Clones.empty()                     ? Targets.of(F, B)
                    : CallGraph::isBoundByLoader(F, B) ? Targets.chosenAt(F, B)
                                                       : Callees();
  if (const Node *Sender = Requests.lookup(Id).Sender;
      Sender && Clones.empty()) {
    Reached = {takenBy(*Sender)};
    // __synccall has one of its own, for when it gives up.
    copy_if(takenBy(F), std::back_inserter(Reached.Named),
            [&](const Node *Own) { return !Own->is(musl::AnswersBroadcast); });
  }
  for (const Node *Callee : Reached.Named)
    Add(*Callee);
  if (Reached.IncludesPool)
    Clones.push_back(PoolBySlots[Reached.SlotsSet]);
  return Clones;
}

SmallVector<uint32_t, 2> Builder::statesOf(CloneId Id, const Context &Given,
                                           uint64_t Site) {
  const Node &F = *G.Clones[Id].Code;
  const Choices *Set = Found.atSite({F.Id, Site}, Given);
  if (const Choices *Asked = Requests.lookup(Id).Numbers;
      Asked && Set && F.is(musl::ReceivesNumber) &&
      std::includes(Set->Constants.begin(), Set->Constants.end(),
                    Asked->Constants.begin(), Asked->Constants.end()))
    Set = Asked;
  if (!StartsThreads && Set && Set->Constants.size() == 1 &&
      mayBe(Set, "futex") && musl::waitsOnlyForThreads(F.module(), *F.Body))
    return {};
  if (mayBe(Set, "rt_sigaction")) {
    InstallsHandlers = true;
    G.BypassesSigaction |= !F.is(musl::KeepsHandlersPrivate);
  }

  SmallVector<uint32_t, 2> Entered;
  if (!Set)
    return {stateFor({F.site(Site), true, 0})};
  for (uint64_t Call : Set->Constants)
    Entered.push_back(stateFor({F.site(Site), false, Call}));
  return Entered;
}

void Builder::fill(CloneId Id, PointId First, const Context &Given,
                   const Variant &Paths) {
  const Node &F = *G.Clones[Id].Code;
  const Function &Code = F.function();
  // The return that follows a tail call, and where an unread jump may go.
  PointId Exit = addPoint(Id, Point::Return), Hub = 0;
  if (F.Body->JumpsIndirectly || F.Body->GoesAstray ||
      any_of(F.blocks(), std::mem_fn(&Block::isUnreadJump)))
    Hub = addPoint(Id, Point::Plain);
  if (Stacks.Setjmps.contains(F.Id))
    G.Setjmps.push_back(Id);
  PointId Throw = addThrow(Id);
  std::vector<LandingPad> Pads;
  for (const UnwindEntry &Entry :
       F.module().symbolMap().unwindEntriesIn(F.Body->Extent))
    append_range(Pads, readLandingPads(F.module().image(), Entry));
  erase_if(Pads, [&](const LandingPad &Pad) {
    return !F.Body->hasInstructionAt(Pad.Address);
  });
  sort(Pads, [](const LandingPad &A, const LandingPad &B) {
    return A.Calls.End < B.Calls.End;
  });
  // The personality routine may also let the exception pass.
  DenseMap<uint64_t, PointId> Catches;
  auto UnwindFrom = [&](uint64_t Call) {
    auto Pad = partition_point(
        Pads, [&](const LandingPad &P) { return P.Calls.End <= Call; });
    if (!Throw || Pad == Pads.end() || !Pad->Calls.contains(Call))
      return Throw;
    PointId &Catch = Catches[Pad->Address];
    if (!Catch)
      G.Points[Catch = addPoint(Id, Point::Plain)].Successors = {
          First + *Code.blockAt(Pad->Address), Throw};
    return Catch;
  };

  for (auto [Number, B] : enumerate(F.blocks())) {
    if (!Paths.runs(Number))
      continue;
    if (Hub && (B.IsLabel || Code.JumpsAnywhere))
      G.Points[Hub].Successors.push_back(First + Number);
    // A plain block runs even if the tail call that it ends with is never made.
    if (B.What != Block::Plain && !Found.mayRun({F.Id, B.Last}))
      continue;
    Point N = G.Points[First + Number];
    N.Address = B.Last;
    for (uint32_t Next : B.Successors)
      if (Paths.goes(Number, Next))
        N.Successors.push_back(First + Next);
    bool Jumps = Stacks.LongJumps.contains({F.Id, B.Last});
    bool Leaves = (B.What == Block::IndirectJump && Code.mayLeave(B)) ||
                  (B.What == Block::Return && Jumps);
    if (B.What == Block::TailCall || B.What == Block::Return || Leaves)
      N.Successors.push_back(Exit);
    if (B.isUnreadJump())
      N.Successors.push_back(Hub);
    if (Jumps)
      N.Successors.push_back(addPoint(Id, Point::LongJump));
    if (Stacks.Throwers.contains(F.Id)) {
      N.Successors.push_back(Throw);
      G.Throwers.push_back(Id);
    }
    PointId Handover = Stacks.Handovers.contains({F.Id, B.Last})
                           ? addCall(Id, entryOf(Live.program()), {})
                           : 0;

    if ((B.isCall() || Leaves) && !Targets.leavesProgram(F, B)) {
      N.What = Point::Call;
      N.IsIndirect = !Live.calleeAt(F, B);
      N.Choices = calleesOf(Id, Given, Paths, Number);
      N.Unwind = UnwindFrom(B.Last);
    } else if (B.What == Block::Syscall) {
      N.What = Point::Syscall;
      N.Choices = statesOf(Id, Given, B.Last);
    }
    // The loader's resolver is in the pool. musl has none.
    bool MayResolve = !Program.hasFacts() && F.In->object().BindsLazily &&
                      CallGraph::isBoundByLoader(F, B);
    if (Handover || MayResolve) {
      G.Points.push_back(std::move(N));
      auto Own = PointId(G.Points.size() - 1);
      N = {Point::Plain,
           false,
           Id,
           0,
           {Own, Handover ? Handover : addCall(Id, Pool, {Own})}};
    }
    G.Points[First + Number] = std::move(N);
  }
  addLandings(F, First, Pads);
}

/// A block has no event before its end, so it stands for all its instructions.
void Builder::addLandings(const Node &F, PointId First,
                          ArrayRef<LandingPad> Pads) {
  auto Add = [&](uint64_t At) {
    if (F.Body->hasInstructionAt(At))
      G.Landings[F.site(At)].push_back(First + *F.function().blockAt(At));
  };
  DenseSet<uint64_t> IsPad;
  for (const LandingPad &Pad : Pads)
    if (IsPad.insert(Pad.Address).second)
      AllPads.push_back(First + *F.function().blockAt(Pad.Address));
  for (const Block &B : F.blocks()) {
    if (B.IsLabel && !IsPad.contains(B.Code.Begin))
      Add(B.Code.Begin);
    // Nothing tells a stock program's traps from those that its handlers skip.
    for (const Statement &S : F.function().statementsOf(B).take_back())
      if (S.What.What == Instruction::Trap && !Program.hasFacts())
        Add(B.Code.End);
  }
  for (uint64_t Site :
       make_range(PoolEntries.lower_bound(F.site(F.Body->Extent.Begin)),
                  PoolEntries.lower_bound(F.site(F.Body->Extent.End))))
    if (!F.module().startsFunction(Site - F.In->Start))
      Add(Site - F.In->Start);
}

/// Its address is taken only for the kernel, which returns to it from a
/// handler.
bool Builder::isRestorer(const Node &F) {
  if (F.blocks()[0].What != Block::Syscall)
    return false;
  const Choices *Set =
      Found.atSite({F.Id, F.blocks()[0].Last}, Found.unknownContext(F));
  return Set && Set->Constants.size() == 1 && mayBe(Set, "rt_sigreturn");
}

/// One clone calls any function of the pool, so that each call through the
/// pool costs one edge.
void Builder::addPool() {
  Pool = addClone(nullptr, 4);
  std::array<SmallVector<uint32_t, 2>, Place::IntegerSlots + 1> BySlots;
  for (const Node *F : Targets.pool()) {
    if (!Found.mayRun({F->Id, Xref::Nowhere}))
      continue;
    PoolEntries.insert(F->site(F->entry()));
    if (isRestorer(*F))
      G.Restorers.push_back(F);
    else
      BySlots[slotsNeededBy(*F)].push_back(cloneFor(*F));
  }
  for (const Edge &E : Live.edges())
    if (E.What == Edge::Pointer && Live.covers(Live[E.To].In) &&
        isSideEntry(E) && PoolEntries.insert(Live[E.To].site(E.At)).second)
      BySlots[0].push_back(cloneFor(Live[E.To], /*IsInside=*/true));
  SmallVector<uint32_t, 2> Members;
  for (auto [Slots, Own] : enumerate(BySlots)) {
    append_range(Members, Own);
    if (Slots == Place::IntegerSlots)
      fillPool(PoolBySlots[Slots] = Pool, Members);
    else if (Slots && Own.empty())
      PoolBySlots[Slots] = PoolBySlots[Slots - 1];
    else
      fillPool(PoolBySlots[Slots] = addClone(nullptr, 3), Members);
  }
}

void Builder::fillPool(CloneId Id, SmallVector<uint32_t, 2> Members) {
  PointId Entry = G.Clones[Id].Entry, Call = Entry + 1, Exit = Entry + 2;
  // A pointer may also lead out of the program, to the vDSO.
  G.Points[Entry].Successors = {Call, Exit};
  PointId Throw = addThrow(Id);
  G.Points[Call] = {Point::Call,        true, Id, 0, {Exit},
                    std::move(Members), Throw};
  G.Points[Exit].What = Point::Return;
}

/// It is entered as the pool is, and may call any number of the pool's
/// functions.
void Builder::addGeneratedCode(const GeneratedCode &Generated) {
  PointId Entry = G.Clones[Pool].Entry, Call = Entry + 1, Syscall = Entry + 3;
  G.Points[Call].Successors.push_back(Entry);
  PoolBySlots.fill(Pool);
  SmallVector<uint32_t, 2> Entered;
  if (Generated.MayEnterKernel)
    Entered.push_back(stateFor({Policy::GeneratedSite, true, 0}));
  for (Range Open : Generated.Open)
    Entered.push_back(stateFor({Open.Begin, true, Open.End - Open.Begin}));
  if (Entered.empty())
    return;
  G.Points[Entry].Successors.push_back(Syscall);
  G.Points[Syscall] = {Point::Syscall, false, Pool, 0, {Entry}, Entered};
  InstallsHandlers = G.BypassesSigaction = true;
}

/// A handler returns to a restorer. It may also edit its context, and so send
/// the thread on into any function of the pool.
CloneId Builder::addHandler(ArrayRef<const Node *> Named) {
  CloneId Id = addClone(nullptr, 4);
  PointId Entry = G.Clones[Id].Entry, Call = Entry + 1, Restore = Entry + 2,
          Redirect = Entry + 3;
  SmallVector<uint32_t, 2> Handlers, Restorers;
  for (const Node *F : Named)
    Handlers.push_back(cloneFor(*F));
  if (Targets.signalHandlers().IncludesPool)
    Handlers.push_back(Pool);
  for (const Node *F : G.Restorers)
    Restorers.push_back(cloneFor(*F));
  G.Points[Entry].Successors = {Call, Redirect};
  // An exception out of a handler arrives in frames that are not its callers'.
  PointId Jump = Stacks.Throwers.empty() ? 0 : addPoint(Id, Point::LongJump);
  G.Points[Call] = {Point::Call,         true, Id, 0, {Restore},
                    std::move(Handlers), Jump};
  G.Points[Restore] = {Point::Call, false, Id, 0, {}, std::move(Restorers)};
  G.Points[Redirect] = {Point::Call, true, Id, 0, {}, {Pool}};
  G.Roots.push_back(Id);
  return Id;
}

void Builder::addHandlers() {
  std::vector<const Node *> Named = Targets.signalHandlers().Named;
  G.LoneHandler = G.Handler = addHandler(Named);
  for (const Node &F : Live.routines())
    if (F.is(musl::Broadcasts))
      G.Broadcaster = &F;
  if (!G.Broadcaster || G.BypassesSigaction)
    return;
  erase(Named, findBroadcastHandler(Live));
  G.LoneHandler = addHandler(Named);
}

bool Builder::mayThrow(CloneId Root) const {
  std::vector<SmallVector<CloneId, 0>> Callers(G.Clones.size());
  for (const Point &N : G.Points)
    for (CloneId Callee : N.Unwind ? ArrayRef(N.Choices) : std::nullopt)
      Callers[Callee].push_back(N.Clone);
  SetVector<CloneId> Throwing(G.Throwers.begin(), G.Throwers.end());
  for (size_t I = 0; I < Throwing.size(); ++I)
    Throwing.insert(Callers[Throwing[I]].begin(), Callers[Throwing[I]].end());
  return Throwing.contains(Root);
}

void Builder::numberStates() {
  std::vector<uint32_t> Final(States.size());
  for (const auto &[Key, Provisional] : States) {
    auto [Site, IsAny, Call] = Key;
    Final[Provisional] = G.States.size();
    G.States.push_back({Site,
                        IsAny ? std::nullopt : std::optional(Call),
                        {},
                        IsAny ? Call : 0});
  }
  for (Point &N : G.Points) {
    if (N.What != Point::Syscall || N.Choices.empty())
      continue;
    for (uint32_t &State : N.Choices)
      State = Final[State];
    // The kernel prefers the state of the very number, if the site has one.
    const Policy::State &Own = G.States[N.Choices[0]];
    for (uint32_t Other = N.Choices[0];
         !Own.Number && Other && G.States[Other - 1].Site == Own.Site; --Other)
      N.Choices.push_back(Other - 1);
  }
}

FlowGraph Builder::run(const GeneratedCode &Generated) {
  addPool();
  if (Generated.Exists)
    addGeneratedCode(Generated);
  G.Start = entryOf(Live.loader() ? *Live.loader() : Live.program());
  G.Roots = {G.Start, Pool};
  if (!Stacks.Obstacle.empty()) {
    G.Roots.push_back(entryOf(Live.program()));
    for (const Node *F : Targets.all())
      G.Roots.push_back(cloneFor(*F));
  }
  fillPending();

  if (InstallsHandlers)
    addHandlers();
  fillPending();
  // A stock longjmp may be the unwinder's, or start a context at a function.
  if (!Program.hasFacts() || (G.Handler && mayThrow(*G.Handler)))
    G.Resumptions = std::move(AllPads);
  if (!Program.hasFacts()) {
    G.Resumptions.push_back(G.Clones[Pool].Entry);
    for (const auto &[Address, Points] : G.Landings)
      append_range(G.Resumptions, Points);
  }
  if (!InstallsHandlers)
    G.Landings.clear();

  assert(Pending.empty() && "states are numbered once all are known");
  numberStates();
  return std::move(G);
}

} // namespace

FlowGraph buildFlowGraph(const CallGraph &Live, const CallTargets &Targets,
                         Numbers &Found, Variants &Specialised,
                         const StackUse &Stacks,
                         const GeneratedCode &Generated) {
  TimeTraceScope Timed("Sysweir: flow graph");
  return Builder(Live, Targets, Found, Specialised, Stacks).run(Generated);
}

} // namespace sysweir
