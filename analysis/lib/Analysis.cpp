// SPDX-License-Identifier: MIT
//
// Runs the steps of a link in order.

#include "sysweir/Analysis.h"
#include "cfi/Plan.h"
#include "lift/linked/LinkedModule.h"
#include "solve/order/ContextEdits.h"
#include "solve/order/Paths.h"
#include "solve/order/Phases.h"
#include "solve/reachability/LinkedGraph.h"
#include "solve/values/Mappings.h"
#include "solve/values/Strings.h"
#include "sysweir/Errors.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/TimeProfiler.h"

using namespace llvm;

namespace sysweir {

struct Analysis::Steps {
  void run();
  void lift(Habits Assumed);
  void findValues(Handlers Kept);
  void findObstacles();
  void warn();

  LinkedModule File;
  Loaded Program = {&File};
  uint32_t LogLayers = 0;
  std::unique_ptr<LinkedGraph> Live;
  StackUse Stacks;
  std::string FlowObstacle, CfiObstacle;
  std::unique_ptr<CallTargets> Targets;
  std::unique_ptr<Numbers> Found;
  GeneratedCode Generated;
  FlowGraph Graph;
  std::optional<ArgumentHints> Hints;
  std::vector<std::string> Warnings;
};

void Analysis::Steps::lift(Habits Assumed) {
  File.assume(Assumed);
  Live = std::make_unique<LinkedGraph>(Program);
  Habits Seen = Assumed;
  for (const Node &F : Live->routines()) {
    Seen.HandlersStep |= F.Body->storesInto(saved::step());
    Seen.HandlersEdit |= F.Body->storesInto(saved::other());
  }
  if (Seen.HandlersStep != Assumed.HandlersStep ||
      Seen.HandlersEdit != Assumed.HandlersEdit)
    return lift(Seen);

  for (const Node &F : Live->routines())
    for (const Xref &L : F.Body->xrefsFrom(Xref::Nowhere))
      if (L.What == Xref::Pad && File.isCode(L.To) && FlowObstacle.empty())
        FlowObstacle = "an exception may resume " + File.describe(L.To);
  Stacks = checkStacks(*Live);
  if (FlowObstacle.empty())
    FlowObstacle = Stacks.Obstacle;
  findUnsavedRegisters(*Live, File.Unsaved);
  findValues(Handlers::KeptByLibc);
  findObstacles();
}

void Analysis::Steps::findValues(Handlers Kept) {
  TimeTraceScope Timed("Sysweir: pointers and numbers");
  Targets = std::make_unique<CallTargets>(*Live, Kept);
  for (Range Variable : Targets->variablesInRelro())
    File.facts().noteWritable(Variable);
  for (const Node &F : Live->routines())
    F.function().forget();
  Found = std::make_unique<Numbers>(*Live);
}

/// What it learns of the program's memory may void the values that it used.
void Analysis::Steps::findObstacles() {
  TimeTraceScope Timed("Sysweir: mappings");
  Mappings Made = findMappings(*Live, *Found);
  if (FlowObstacle.empty())
    FlowObstacle = findContextEdit(*Live, *Targets);
  if (FlowObstacle.empty())
    FlowObstacle = Made.FlowObstacle;
  CfiObstacle = Made.CfiObstacle;
  Generated.Exists |= Made.MakesCode;
  Generated.Open = Made.Open;
  for (uint64_t Entry : Made.Patched)
    File.facts().notePatched(Entry);
  if (Made.WritesConstants)
    File.facts().noteWritable({0, UINT64_MAX});
  if (Made.WritesConstants || !Made.Patched.empty())
    findValues(Handlers::KeptByLibc);
}

void Analysis::Steps::run() {
  lift({});
  if (!FlowObstacle.empty())
    lift({/*SwitchesStacks=*/true});

  Generated.MayEnterKernel = FlowObstacle.empty() &&
                             (LogLayers & SYSWEIR_LAYER_ORIGIN) &&
                             !(LogLayers & SYSWEIR_LAYER_FLOW);
  Stacks.Obstacle = FlowObstacle;
  Graph = buildFlowGraph(*Live, *Targets, *Found, Stacks, Generated);
  if (Graph.BypassesSigaction) {
    findValues(Handlers::InThePool);
    Graph = buildFlowGraph(*Live, *Targets, *Found, Stacks, Generated);
  }
  constrainStates(Graph, Hints.emplace(*Live, Graph));
  warn();
}

void Analysis::Steps::warn() {
  SetVector<std::string, std::vector<std::string>, std::set<std::string>> All;
  for (const Policy::State &S : Graph.States) {
    if (S.Size)
      All.insert("the code that it writes or keeps as data at " +
                 File.describe(S.Site) + " may make any call");
    else if (S.Site == Policy::GeneratedSite)
      All.insert("origin only logs, so generated code may make any call");
    else if (!S.Number)
      All.insert(File.describe(S.Site) +
                 " takes its system call number at run time, so it may make "
                 "any call");
  }
  for (const Node &F : Live->routines()) {
    for (const Block &B : F.blocks()) {
      for (const Statement &S : F.function().statementsOf(B).take_back()) {
        if (!S.What.Size && File.facts().sizedFunctionAt(S.Address))
          All.insert(File.describe(S.Address) +
                     " does not decode, so a system "
                     "call right after it may be missed");
        else if (S.What.What == Instruction::ForeignSyscall)
          All.insert(File.describe(S.Address) +
                     " enters the kernel through the "
                     "32-bit ABI, which is always a violation");
      }
    }
  }
  Warnings = All.takeVector();
}

Analysis::Analysis(std::unique_ptr<Steps> Done) : Done(std::move(Done)) {}
Analysis::Analysis(Analysis &&) noexcept = default;
Analysis::~Analysis() = default;

Expected<Analysis> Analysis::run(Bytes Program, const Facts &Known,
                                 uint32_t LogLayers) {
  auto Done = std::make_unique<Steps>();
  Done->LogLayers = LogLayers;
  if (Error E = Done->File.open(Program, Known))
    return std::move(E);
  if (uint64_t Entry = Done->File.image().entry(); !Done->File.isCode(Entry))
    return failure("the entry point, " + hex(Entry) +
                   ", is not in the program's code");
  Done->run();
  return Analysis(std::move(Done));
}

Policy Analysis::policy(uint32_t Layers) const {
  Policy P;
  P.Architecture = Done->File.image().arch();
  P.Layers = Layers & (SYSWEIR_LAYER_ORIGIN |
                       (Done->FlowObstacle.empty() ? SYSWEIR_LAYER_FLOW : 0));
  P.LogLayers = Done->LogLayers & P.Layers;
  P.States = Done->Graph.States;
  if (!P.hasFlow())
    return P;
  Order Sets(Done->Graph);
  Sets.fillRows(P);
  addSplits(Done->Graph, Sets, *Done->Hints, P);
  return P;
}

Expected<CfiPlan>
Analysis::planCfi(function_ref<std::string(uint64_t)> ObjectAt) {
  TimeTraceScope Timed("Sysweir: cfi");
  return cfi::plan(
      {Done->File, *Done->Live, *Done->Targets, Done->Graph}, *Done->Found,
      Done->FlowObstacle.empty() ? Done->CfiObstacle : Done->FlowObstacle,
      ObjectAt);
}

const std::string &Analysis::flowObstacle() const { return Done->FlowObstacle; }

const std::vector<std::string> &Analysis::warnings() const {
  return Done->Warnings;
}

void Analysis::dump(raw_ostream &Out) const {
  for (const Node &F : Done->Live->routines())
    F.function().dump(Out, printable(Done->File.describe(F.entry())));
}

Execs Analysis::execs() const { return findExecs(*Done->Live, *Done->Found); }

Path Analysis::pathTo(ArrayRef<Grant> Goal,
                      std::optional<uint32_t> After) const {
  return findPathTo(Done->Graph, *Done->Hints, Goal, After);
}

Path Analysis::pathBetween(uint32_t First, uint32_t Next) const {
  return findPathBetween(Done->Graph, Order(Done->Graph), First, Next);
}

std::vector<uint64_t> returnAddressesAmong(const Image &Program,
                                           ArrayRef<uint64_t> Words) {
  constexpr unsigned LongestCall = 8;
  std::vector<uint64_t> Found;
  auto Machine = expectedToStdOptional(Target::create(Program));
  for (uint64_t Word : Machine ? Words : std::nullopt)
    if (any_of(seq(1U, LongestCall + 1), [&](unsigned Size) {
          Instruction I = (*Machine)->decode(Word - Size);
          return I.Size == Size && (I.What == Instruction::Call ||
                                    I.What == Instruction::IndirectCall);
        }))
      Found.push_back(Word);
  return Found;
}

} // namespace sysweir
