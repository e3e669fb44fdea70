// SPDX-License-Identifier: MIT
//
// Copies each function into the graph once for every context in which it is
// called, so that a wrapper shared by many callers makes only the call that
// each of them asked for. A context is the system call numbers that are passed,
// and the variant that the other constants choose.

#include "solve/linked/FlowGraph.h"
#include "runtime/Musl.h"
#include "llvm/ADT/DenseSet.h"

using namespace llvm;

namespace sysweir {
namespace {

using Node = FlowGraph::Node;
using NodeId = FlowGraph::NodeId;
using CloneId = FlowGraph::CloneId;

/// Bounds the copies of one function. Later contexts share the unknown one.
constexpr unsigned MaxContexts = 4096;

class Builder {
public:
  Builder(const CodeMap &Map, const LiftedProgram &Program,
          const CallTargets &Targets, Numbers &Found, Variants &Specialised)
      : Map(Map), Program(Program), Targets(Targets), Found(Found),
        Specialised(Specialised), ContextCounts(Program.Functions.size()),
        StartsThreads(any_of(Program.Functions, [&](const Function &F) {
          return musl::is(musl::StartsThreads, Map, F.Entry);
        })) {}
  FlowGraph run(Returns Rule, const GeneratedCode &Generated);

private:
  /// A site, whether it takes any number, and the number or the size of a
  /// range. It sorts as the states of a policy do.
  using StateKey = std::tuple<uint64_t, bool, uint32_t>;

  CloneId addClone(const Function *Code, size_t Nodes);
  /// \p Paths is null if the caller's constants choose nothing.
  CloneId cloneFor(const Function &F, Context Passed, const Variant *Paths);
  CloneId cloneFor(const Function &F) {
    return cloneFor(F, Found.unknownContext(F), nullptr);
  }
  void fillPending();
  void fill(CloneId Id, const Context &Passed, const Variant &Paths);
  SmallVector<uint32_t, 2> calleesOf(const Function &F, const Context &Passed,
                                     const Variant &Paths, uint32_t Number);
  SmallVector<uint32_t, 2> statesOf(const Function &F, const Context &Passed,
                                    uint32_t Number);
  bool isRestorer(const Function &F);
  uint32_t stateFor(StateKey Key) {
    return States.try_emplace(Key, States.size()).first->second;
  }
  void addPool();
  void addGeneratedCode(const GeneratedCode &Generated);
  void addHandler();
  void numberStates();

  bool mayBe(const Choices *Set, StringRef Name) const {
    std::optional<uint32_t> Number = syscallNumber(Map.image().arch(), Name);
    return Number && (!Set || is_contained(Set->Constants, *Number));
  }

  const CodeMap &Map;
  const LiftedProgram &Program;
  const CallTargets &Targets;
  Numbers &Found;
  Variants &Specialised;
  FlowGraph G;
  CloneId Pool = 0;
  DenseSet<uint64_t> PoolEntries;
  std::map<std::tuple<uint32_t, Context, const Variant *>, CloneId> Known;
  std::vector<unsigned> ContextCounts;
  std::vector<std::tuple<CloneId, Context, const Variant *>> Pending;
  std::map<StateKey, uint32_t> States;
  bool StartsThreads;
  bool InstallsHandlers = false;
};

CloneId Builder::addClone(const Function *Code, size_t Nodes) {
  Node Blank;
  Blank.Clone = G.Clones.size();
  G.Clones.push_back({Code, NodeId(G.Nodes.size())});
  G.Nodes.resize(G.Nodes.size() + Nodes, Blank);
  return Blank.Clone;
}

CloneId Builder::cloneFor(const Function &F, Context Passed,
                          const Variant *Paths) {
  assert(Passed.size() == size_t(popcount(Found.numberRegisters(F))) &&
         "a context has a set for each number register");
  if (!Paths)
    Paths = &Specialised.forAnyCaller(F);
  if (!Known.count({F.Index, Passed, Paths}) &&
      ++ContextCounts[F.Index] > MaxContexts) {
    Passed = Found.unknownContext(F);
    Paths = &Specialised.forAnyCaller(F);
  }
  auto [Entry, IsNew] = Known.try_emplace({F.Index, Passed, Paths});
  if (IsNew) {
    // The extra node is the return that follows a tail call.
    Entry->second = addClone(&F, F.Blocks.size() + 1);
    Pending.emplace_back(Entry->second, std::move(Passed), Paths);
  }
  return Entry->second;
}

void Builder::fillPending() {
  while (!Pending.empty()) {
    auto [Id, Passed, Paths] = std::move(Pending.back());
    Pending.pop_back();
    fill(Id, Passed, *Paths);
  }
}

SmallVector<uint32_t, 2> Builder::calleesOf(const Function &F,
                                            const Context &Passed,
                                            const Variant &Paths,
                                            uint32_t Number) {
  auto Chosen = Paths.Callees.find(Number);
  Callees Reached = Targets.of(F, F.Blocks[Number]);
  SmallVector<uint32_t, 2> Clones;
  for (const Function *Callee : Reached.Named)
    Clones.push_back(
        cloneFor(*Callee, Found.contextOfCall(F, Passed, Number, *Callee),
                 Chosen == Paths.Callees.end() ? nullptr : Chosen->second));
  if (Reached.IncludesPool)
    Clones.push_back(Pool);
  return Clones;
}

SmallVector<uint32_t, 2>
Builder::statesOf(const Function &F, const Context &Passed, uint32_t Number) {
  const Choices *Set = Found.atSite(F, Passed, Number);
  if (!StartsThreads && Set && Set->Constants.size() == 1 &&
      mayBe(Set, "futex") && musl::waitsOnlyForThreads(Map, F))
    return {};
  if (mayBe(Set, "rt_sigaction")) {
    InstallsHandlers = true;
    G.BypassesSigaction |= !musl::is(musl::KeepsHandlersPrivate, Map, F.Entry);
  }

  SmallVector<uint32_t, 2> Entered;
  uint64_t Site = F.Blocks[Number].Last;
  if (!Set)
    return {stateFor({Site, true, 0})};
  for (uint64_t Call : Set->Constants)
    Entered.push_back(stateFor({Site, false, Call}));
  return Entered;
}

void Builder::fill(CloneId Id, const Context &Passed, const Variant &Paths) {
  const Function &F = *G.Clones[Id].Code;
  NodeId First = G.Clones[Id].Entry, Exit = First + F.Blocks.size();
  G.Nodes[Exit].What = Node::Return;
  if (musl::is(musl::Longjmp, Map, F.Entry)) {
    G.Nodes[First].What = Node::LongJump;
    return;
  }
  if (musl::is(musl::Setjmp, Map, F.Entry))
    G.Setjmps.push_back(Id);

  for (auto [Number, B] : enumerate(F.Blocks)) {
    if (!Paths.reaches(Number))
      continue;
    Node N = G.Nodes[First + Number];
    N.Address = B.Last;
    for (uint32_t Next : B.Successors)
      if (Paths.goes(Number, Next))
        N.Successors.push_back(First + Next);
    if (B.What == Block::TailCall || B.What == Block::Return)
      N.Successors.push_back(Exit);

    if (B.isCall() && !Targets.leavesProgram(F, B)) {
      N.What = Node::Call;
      N.IsIndirect = !B.Callee;
      N.Choices = calleesOf(F, Passed, Paths, Number);
    } else if (B.What == Block::Syscall) {
      N.What = Node::Syscall;
      N.Choices = statesOf(F, Passed, Number);
    }
    G.Nodes[First + Number] = std::move(N);

    if (B.IsLabel || (PoolEntries.contains(B.Code.Begin) &&
                      !Map.startsFunction(B.Code.Begin)))
      G.Landings[B.Code.Begin].push_back(First + Number);
  }
}

/// Its address is taken only for the kernel, which returns to it from a
/// handler.
bool Builder::isRestorer(const Function &F) {
  if (F.Blocks[0].What != Block::Syscall)
    return false;
  const Choices *Set = Found.atSite(F, Found.unknownContext(F), 0);
  return Set && Set->Constants.size() == 1 && mayBe(Set, "rt_sigreturn");
}

/// One clone calls any function of the pool, so that each call through the
/// pool costs one edge.
void Builder::addPool() {
  Pool = addClone(nullptr, 4);
  NodeId Entry = G.Clones[Pool].Entry, Call = Entry + 1, Exit = Entry + 2;
  SmallVector<uint32_t, 2> Members;
  for (const Function *F : Targets.pool()) {
    PoolEntries.insert(F->Entry);
    if (isRestorer(*F))
      G.Restorers.push_back(F);
    else
      Members.push_back(cloneFor(*F));
  }
  // A pointer may also lead out of the program, to the vDSO.
  G.Nodes[Entry].Successors = {Call, Exit};
  G.Nodes[Call] = {Node::Call, true, Pool, 0, {Exit}, std::move(Members)};
  G.Nodes[Exit].What = Node::Return;
}

/// It is entered as the pool is, and may call any number of the pool's
/// functions.
void Builder::addGeneratedCode(const GeneratedCode &Generated) {
  NodeId Entry = G.Clones[Pool].Entry, Call = Entry + 1, Syscall = Entry + 3;
  G.Nodes[Call].Successors.push_back(Entry);
  SmallVector<uint32_t, 2> Entered;
  if (Generated.MayEnterKernel)
    Entered.push_back(stateFor({Policy::GeneratedSite, true, 0}));
  for (Range Open : Generated.Open)
    Entered.push_back(stateFor({Open.Begin, true, Open.End - Open.Begin}));
  if (Entered.empty())
    return;
  G.Nodes[Entry].Successors.push_back(Syscall);
  G.Nodes[Syscall] = {Node::Syscall, false, Pool, 0, {Entry}, Entered};
  InstallsHandlers = G.BypassesSigaction = true;
}

/// A handler returns to a restorer. It may also edit its context, and so send
/// the thread on into any function of the pool.
void Builder::addHandler() {
  CloneId Id = addClone(nullptr, 4);
  NodeId Entry = G.Clones[Id].Entry, Call = Entry + 1, Restore = Entry + 2,
         Redirect = Entry + 3;
  SmallVector<uint32_t, 2> Handlers, Restorers;
  for (const Function *F : Targets.signalHandlers().Named)
    Handlers.push_back(cloneFor(*F));
  if (Targets.signalHandlers().IncludesPool)
    Handlers.push_back(Pool);
  for (const Function *F : G.Restorers)
    Restorers.push_back(cloneFor(*F));
  G.Nodes[Entry].Successors = {Call, Redirect};
  G.Nodes[Call] = {Node::Call, true, Id, 0, {Restore}, std::move(Handlers)};
  G.Nodes[Restore] = {Node::Call, false, Id, 0, {}, std::move(Restorers)};
  G.Nodes[Redirect] = {Node::Call, true, Id, 0, {}, {Pool}};
  G.Handler = Id;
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
  for (Node &N : G.Nodes) {
    if (N.What != Node::Syscall || N.Choices.empty())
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

FlowGraph Builder::run(Returns Rule, const GeneratedCode &Generated) {
  addPool();
  if (Generated.Exists)
    addGeneratedCode(Generated);
  G.Start = cloneFor(Program.Functions.front());
  if (Rule == Returns::Always)
    for (const Function *F : Targets.all())
      cloneFor(*F);
  fillPending();

  if (InstallsHandlers)
    addHandler();
  else
    G.Landings.clear();
  fillPending();

  assert(Pending.empty() && "states are numbered once all are known");
  numberStates();
  return std::move(G);
}

} // namespace

FlowGraph buildFlowGraph(const CodeMap &Map, const LiftedProgram &Program,
                         const CallTargets &Targets, Numbers &Found,
                         Variants &Specialised, Returns Rule,
                         const GeneratedCode &Generated) {
  return Builder(Map, Program, Targets, Found, Specialised)
      .run(Rule, Generated);
}

} // namespace sysweir
