// SPDX-License-Identifier: MIT
//
// Runs the steps in order.

#include "sysweir/Analysis.h"
#include "Paths.h"
#include "StackCheck.h"
#include "cfi/Plan.h"
#include "sysweir/Errors.h"

using namespace llvm;

namespace sysweir {

struct Analysis::Steps {
  Steps(const Image &Program, const Facts &Known,
        std::unique_ptr<Target> ForProgram)
      : Machine(std::move(ForProgram)), Map(Program, Known),
        Lifted(lift(Map, *Machine, Returns::ByTheRules)),
        FlowObstacle(findStackSwitch(Map, *Machine, Lifted)) {
    Returns Rule = FlowObstacle.empty() ? Returns::ByTheRules : Returns::Always;
    if (Rule == Returns::Always)
      Lifted = lift(Map, *Machine, Rule);
    Variants Specialised(Map, Lifted, Rule);
    for (Handlers Kept : {Handlers::KeptByLibc, Handlers::InThePool}) {
      Targets.emplace(Map, Lifted, Kept);
      Found.emplace(Map, *Machine, Lifted, *Targets);
      Graph = buildFlowGraph(Map, Lifted, *Targets, *Found, Specialised, Rule);
      if (!Graph.BypassesSigaction)
        break;
    }

    for (const Policy::State &S : Graph.States)
      if (!S.Number)
        Warnings.push_back(Map.describe(S.Site) +
                           " takes its system call number at run time, so it "
                           "may make any call");
    for (uint64_t Address : Lifted.Undecodable)
      Warnings.push_back(
          Map.describe(Address) +
          " does not decode, so a system call right after it may be missed");
    for (uint64_t Site : Lifted.ForeignSyscalls)
      Warnings.push_back(Map.describe(Site) +
                         " enters the kernel through the 32-bit ABI, which is "
                         "always a violation");
  }

  std::unique_ptr<Target> Machine;
  CodeMap Map;
  LiftedProgram Lifted;
  std::string FlowObstacle;
  std::optional<CallTargets> Targets;
  std::optional<Numbers> Found;
  FlowGraph Graph;
  std::vector<std::string> Warnings;
};

Analysis::Analysis(std::unique_ptr<Steps> Done) : Done(std::move(Done)) {}
Analysis::Analysis(Analysis &&) noexcept = default;
Analysis::~Analysis() = default;

Expected<Analysis> Analysis::run(const Image &Program, const Facts &Known) {
  if (Program.code(Program.entry()).empty())
    return failure("the entry point, " + hex(Program.entry()) +
                   ", is not in the program's code");
  Expected<std::unique_ptr<Target>> Machine = Target::create(Program);
  if (!Machine)
    return Machine.takeError();
  return Analysis(std::make_unique<Steps>(Program, Known, std::move(*Machine)));
}

Policy Analysis::policy(uint32_t Layers, uint32_t LogLayers) const {
  Policy P;
  P.Architecture = Done->Map.image().arch();
  P.Layers = Layers & (SYSWEIR_LAYER_ORIGIN |
                       (Done->FlowObstacle.empty() ? SYSWEIR_LAYER_FLOW : 0));
  P.LogLayers = LogLayers & P.Layers;
  P.States = Done->Graph.States;
  if (P.hasFlow())
    Order(Done->Graph).fillRows(P);
  return P;
}

Expected<CfiPlan>
Analysis::planCfi(function_ref<std::string(uint64_t)> ObjectAt) {
  return cfi::plan({Done->Map, *Done->Machine, *Done->Targets, Done->Graph},
                   Done->Lifted, *Done->Found, Done->FlowObstacle, ObjectAt);
}

const std::string &Analysis::flowObstacle() const { return Done->FlowObstacle; }

const std::vector<std::string> &Analysis::warnings() const {
  return Done->Warnings;
}

Path Analysis::pathTo(uint32_t Number) const {
  return findPathTo(Done->Map, Done->Graph, Number);
}

Path Analysis::pathBetween(uint32_t First, uint32_t Next) const {
  return findPathBetween(Done->Map, Done->Graph, Order(Done->Graph), First,
                         Next);
}

} // namespace sysweir
