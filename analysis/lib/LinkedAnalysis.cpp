// SPDX-License-Identifier: MIT

#include "LinkedAnalysis.h"
#include "runtime/Unwinder.h"
#include "solve/order/ContextEdits.h"
#include "solve/order/Phases.h"
#include "solve/values/Mappings.h"
#include "sysweir/Errors.h"
#include "llvm/Support/TimeProfiler.h"

using namespace llvm;

namespace sysweir {

static LinkedModule &moduleOf(const Loaded &In) {
  return static_cast<LinkedModule &>(*In.File);
}

/// A caller in another module knows its callee by a stub.
static void noteUnsaved(const CallGraph &Live, const Node &F,
                        uint64_t Registers) {
  moduleOf(*F.In).Unsaved[F.entry()] = Registers;
  for (uint32_t Index : F.Incoming)
    if (const Edge &E = Live.edge(Index); E.What == Edge::Call)
      if (LinkedModule &Caller = moduleOf(*Live[E.From.Node].In);
          Caller.slotOfStub(Caller.machine().decode(E.From.At).Target))
        Caller.Unsaved[Caller.machine().decode(E.From.At).Target] |= Registers;
}

void LinkedAnalysis::lift(Habits Assumed) {
  for (const Loaded &In : All.Files)
    moduleOf(In).assume(Assumed);
  Live = std::make_unique<LinkedGraph>(All);
  Habits Seen = Assumed;
  for (const Node &F : Live->routines()) {
    Seen.HandlersStep |= F.Body->storesInto(saved::step());
    Seen.HandlersEdit |= F.Body->storesInto(saved::other());
  }
  if (Seen.HandlersStep != Assumed.HandlersStep ||
      Seen.HandlersEdit != Assumed.HandlersEdit)
    return lift(Seen);

  Stacks = checkStacks(*Live);
  // Our unwinder is known, and so is a pad that lies in its own function.
  bool HasAnotherUnwinder =
      Stacks.Throwers.empty() && any_of(Live->routines(), [](const Node &F) {
        return F.is(unwinder::Throws);
      });

  for (const Node &F : Live->routines())
    for (const Xref &L : F.Body->xrefsFrom(Xref::Nowhere))
      if (L.What == Xref::Pad && F.module().isCode(L.To) &&
          FlowObstacle.empty() &&
          (HasAnotherUnwinder || !F.Body->hasInstructionAt(L.To)))
        FlowObstacle =
            "an exception may resume " + Live->describe({F.Id, L.To});
  if (FlowObstacle.empty())
    FlowObstacle = Stacks.Obstacle;
  findUnsavedRegisters(*Live, [&](const Node &F, uint64_t Registers) {
    noteUnsaved(*Live, F, Registers);
  });
  findValues();
  findObstacles();
}

void LinkedAnalysis::findValues() {
  TimeTraceScope Timed("Sysweir: pointers and numbers");
  Targets = std::make_unique<CallTargets>(
      *Live, KeptBy,
      Generated.Exists ? Methods::InThePool : Methods::InVtables);
  for (Extent Variable : Targets->variablesInRelro())
    Variable.In->File->facts().noteWritable(Variable);
  for (const Node &F : Live->routines())
    F.function().forget();
  Found = std::make_unique<Numbers>(*Live);
}

/// What it learns of the program's memory may void the values that it used.
void LinkedAnalysis::findObstacles() {
  TimeTraceScope Timed("Sysweir: mappings");
  Mappings Made = findMappings(*Live, *Found);
  if (FlowObstacle.empty())
    FlowObstacle = findContextEdit(*Live, *Targets);
  if (FlowObstacle.empty())
    FlowObstacle = Made.FlowObstacle;
  CfiObstacle = Made.CfiObstacle;
  Generated.Exists |= Made.MakesCode;
  Generated.Open.clear();
  for (Extent Open : Made.Open) {
    Generated.Open.push_back(Open);
    if (Open.In != &Live->program())
      OriginObstacle = Made.FlowObstacle + ", in " + printable(Open.In->name());
  }
  for (const Node *F : Made.Patched)
    F->module().facts().notePatched(F->entry());
  bool HasVtables = false;
  for (const Loaded &In : All.Files) {
    HasVtables |= In.File->facts().hasVtables();
    if (Made.WritesConstants)
      In.File->facts().noteWritable({0, UINT64_MAX});
  }
  if (Made.WritesConstants || !Made.Patched.empty() ||
      (Made.MakesCode && HasVtables))
    findValues();
}

LinkedAnalysis::LinkedAnalysis(const Process &All, uint32_t LogLayers)
    : All(All), LogLayers(LogLayers) {
  lift({});
  if (!FlowObstacle.empty())
    lift({/*SwitchesStacks=*/true});

  Generated.MayEnterKernel = FlowObstacle.empty() &&
                             (LogLayers & SYSWEIR_LAYER_ORIGIN) &&
                             !(LogLayers & SYSWEIR_LAYER_FLOW);
  Stacks.Obstacle = FlowObstacle;
  auto Build = [&] {
    Variants Specialised(*Live);
    return buildFlowGraph(*Live, *Targets, *Found, Specialised, Stacks,
                          Generated);
  };
  Graph = Build();
  if (Graph.BypassesSigaction) {
    KeptBy = Handlers::InThePool;
    findValues();
    Graph = Build();
  }
  constrainStates(Graph, Hints.emplace(*Live, Graph));

  warn();
}

void LinkedAnalysis::warn() {
  SetVector<std::string, std::vector<std::string>, std::set<std::string>> Texts;
  const Module &Program = *Live->program().File;
  std::set<uint64_t> OpenSites;
  for (const Policy::State &S : Graph.States) {
    if (S.Size)
      Texts.insert("the code that it writes or keeps as data at " +
                   Program.describe(S.Site) + " may make any call");
    else if (S.Site == Policy::GeneratedSite)
      Texts.insert("origin only logs, so generated code may make any call");
    else if (!S.Number)
      OpenSites.insert(S.Site);
  }
  for (const Node &F : Live->routines()) {
    for (const Block &B : F.blocks()) {
      for (const Statement &S : F.function().statementsOf(B).take_back()) {
        StringRef What;
        if (B.What == Block::Syscall && OpenSites.count(F.site(S.Address)))
          What = " takes its system call number at run time, so it may make "
                 "any call";
        else if (!S.What.Size && F.module().facts().sizedFunctionAt(S.Address))
          What =
              " does not decode, so a system call right after it may be missed";
        else if (S.What.What == Instruction::ForeignSyscall)
          What = " enters the kernel through the 32-bit ABI, which is always a "
                 "violation";
        if (!What.empty())
          Texts.insert(Live->describe({F.Id, S.Address}) + What.str());
      }
    }
  }
  Warnings = Texts.takeVector();
}

Policy LinkedAnalysis::policy(uint32_t Layers) const {
  Policy P;
  P.Architecture = Live->program().File->image().arch();
  P.Layers = Layers & (SYSWEIR_LAYER_ORIGIN |
                       (FlowObstacle.empty() ? SYSWEIR_LAYER_FLOW : 0));
  P.LogLayers = LogLayers & P.Layers;
  P.MakesCode = Live->loader() && Generated.Exists;
  P.CallsDlopen = any_of(Live->routines(),
                         [](const Node &F) { return F.is(musl::FailsToOpen); });
  addStates(Graph, *Hints, P);
  return P;
}

} // namespace sysweir
