// SPDX-License-Identifier: MIT
//
// Runs the steps in order.

#include "sysweir/Analysis.h"
#include "cfi/Plan.h"
#include "solve/linked/ContextEdits.h"
#include "solve/linked/Mappings.h"
#include "solve/linked/Paths.h"
#include "solve/linked/StackCheck.h"
#include "sysweir/Errors.h"
#include "llvm/Support/TimeProfiler.h"

using namespace llvm;

namespace sysweir {

struct Analysis::Steps {
  Steps(const Image &Program, const Facts &Known,
        std::unique_ptr<Target> ForProgram, uint32_t LogLayers)
      : Machine(std::move(ForProgram)), Map(Program, Known),
        LogLayers(LogLayers) {}

  void run();
  void findValues(Handlers Kept);
  void findObstacles();
  void warn();

  std::unique_ptr<Target> Machine;
  CodeMap Map;
  uint32_t LogLayers;
  LiftedProgram Lifted;
  std::string FlowObstacle, CfiObstacle;
  std::unique_ptr<CallTargets> Targets;
  std::unique_ptr<Numbers> Found;
  GeneratedCode Generated;
  FlowGraph Graph;
  std::vector<std::string> Warnings;
};

void Analysis::Steps::findValues(Handlers Kept) {
  TimeTraceScope Timed("Sysweir: pointers and numbers");
  Targets = std::make_unique<CallTargets>(Map, Lifted, Kept);
  for (Range Variable : Targets->variablesInRelro())
    Map.noteWritable(Variable);
  Found = std::make_unique<Numbers>(Map, *Machine, Lifted, *Targets);
}

/// What it learns of the program's memory may void the values that it used.
void Analysis::Steps::findObstacles() {
  TimeTraceScope Timed("Sysweir: mappings");
  Mappings Made = findMappings(Map, *Machine, Lifted, *Found);
  if (FlowObstacle.empty())
    FlowObstacle = findContextEdit(Map, Lifted, *Targets);
  if (FlowObstacle.empty())
    FlowObstacle = Made.FlowObstacle;
  CfiObstacle = Made.CfiObstacle;
  Generated.Exists |= Made.MakesCode;
  Generated.Open = Made.Open;
  for (uint64_t Entry : Made.Patched)
    Map.notePatched(Entry);
  if (Made.WritesConstants)
    Map.noteWritable({0, UINT64_MAX});
  if (Made.WritesConstants || !Made.Patched.empty())
    findValues(Handlers::KeptByLibc);
}

void Analysis::Steps::run() {
  Returns Rule = Returns::ByTheRules;
  Lifted = lift(Map, *Machine, Rule);
  FlowObstacle = Lifted.LandingPad ? "an exception may resume " +
                                         Map.describe(Lifted.LandingPad)
                                   : findStackSwitch(Map, *Machine, Lifted);
  findUnsavedRegisters(Map, *Machine, Lifted);
  findValues(Handlers::KeptByLibc);
  findObstacles();
  if (!FlowObstacle.empty()) {
    Rule = Returns::Always;
    Lifted = lift(Map, *Machine, Rule);
    findUnsavedRegisters(Map, *Machine, Lifted);
    findValues(Handlers::KeptByLibc);
    findObstacles();
  }

  Generated.MayEnterKernel = FlowObstacle.empty() &&
                             (LogLayers & SYSWEIR_LAYER_ORIGIN) &&
                             !(LogLayers & SYSWEIR_LAYER_FLOW);
  Variants Specialised(Map, Lifted, Rule);
  auto BuildGraph = [&] {
    TimeTraceScope Timed("Sysweir: flow graph");
    Graph = buildFlowGraph(Map, Lifted, *Targets, *Found, Specialised, Rule,
                           Generated);
  };
  BuildGraph();
  if (Graph.BypassesSigaction) {
    findValues(Handlers::InThePool);
    BuildGraph();
  }
  warn();
}

void Analysis::Steps::warn() {
  for (const Policy::State &S : Graph.States) {
    if (S.Size)
      Warnings.push_back("the code that it writes or keeps as data at " +
                         Map.describe(S.Site) + " may make any call");
    else if (S.Site == Policy::GeneratedSite)
      Warnings.emplace_back(
          "origin only logs, so generated code may make any call");
    else if (!S.Number)
      Warnings.push_back(Map.describe(S.Site) +
                         " takes its system call number at run time, so it "
                         "may make any call");
  }
  for (uint64_t Address : Lifted.Undecodable)
    Warnings.push_back(
        Map.describe(Address) +
        " does not decode, so a system call right after it may be missed");
  for (uint64_t Site : Lifted.ForeignSyscalls)
    Warnings.push_back(Map.describe(Site) +
                       " enters the kernel through the 32-bit ABI, which is "
                       "always a violation");
}

Analysis::Analysis(std::unique_ptr<Steps> Done) : Done(std::move(Done)) {}
Analysis::Analysis(Analysis &&) noexcept = default;
Analysis::~Analysis() = default;

Expected<Analysis> Analysis::run(const Image &Program, const Facts &Known,
                                 uint32_t LogLayers) {
  if (Program.code(Program.entry()).empty())
    return failure("the entry point, " + hex(Program.entry()) +
                   ", is not in the program's code");
  Expected<std::unique_ptr<Target>> Machine = Target::create(Program);
  if (!Machine)
    return Machine.takeError();
  auto Done =
      std::make_unique<Steps>(Program, Known, std::move(*Machine), LogLayers);
  Done->run();
  return Analysis(std::move(Done));
}

Policy Analysis::policy(uint32_t Layers) const {
  TimeTraceScope Timed("Sysweir: order");
  Policy P;
  P.Architecture = Done->Map.image().arch();
  P.Layers = Layers & (SYSWEIR_LAYER_ORIGIN |
                       (Done->FlowObstacle.empty() ? SYSWEIR_LAYER_FLOW : 0));
  P.LogLayers = Done->LogLayers & P.Layers;
  P.States = Done->Graph.States;
  if (P.hasFlow())
    Order(Done->Graph).fillRows(P);
  return P;
}

Expected<CfiPlan>
Analysis::planCfi(function_ref<std::string(uint64_t)> ObjectAt) {
  TimeTraceScope Timed("Sysweir: cfi");
  return cfi::plan({Done->Map, *Done->Machine, *Done->Targets, Done->Graph},
                   Done->Lifted, *Done->Found,
                   Done->FlowObstacle.empty() ? Done->CfiObstacle
                                              : Done->FlowObstacle,
                   ObjectAt);
}

const std::string &Analysis::flowObstacle() const { return Done->FlowObstacle; }

const std::vector<std::string> &Analysis::warnings() const {
  return Done->Warnings;
}

void Analysis::dump(raw_ostream &Out) const {
  for (const Function &F : Done->Lifted.Functions)
    sysweir::dump(Out, F, printable(Done->Map.describe(F.Entry)),
                  *Done->Machine);
}

Path Analysis::pathTo(uint32_t Number) const {
  return findPathTo(Done->Map, Done->Graph, Number);
}

Path Analysis::pathBetween(uint32_t First, uint32_t Next) const {
  return findPathBetween(Done->Map, Done->Graph, Order(Done->Graph), First,
                         Next);
}

} // namespace sysweir
