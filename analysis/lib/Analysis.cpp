// SPDX-License-Identifier: MIT
//
// The analysis of a static program's link, and the questions that it answers.

#include "sysweir/Analysis.h"
#include "LinkedAnalysis.h"
#include "cfi/Plan.h"
#include "solve/order/Paths.h"
#include "solve/values/Strings.h"
#include "sysweir/Errors.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/TimeProfiler.h"

using namespace llvm;

namespace sysweir {

struct Analysis::Steps {
  LinkedModule File;
  Process Alone;
  std::optional<LinkedAnalysis> Result;
};

Analysis::Analysis(std::unique_ptr<Steps> Done) : Done(std::move(Done)) {}
Analysis::Analysis(Analysis &&) noexcept = default;
Analysis::~Analysis() = default;

Expected<Analysis> Analysis::run(Bytes Program, const Facts &Known,
                                 uint32_t LogLayers) {
  auto Done = std::make_unique<Steps>();
  if (Error E = Done->File.open(Program, Known))
    return std::move(E);
  if (uint64_t Entry = Done->File.image().entry(); !Done->File.isCode(Entry))
    return failure("the entry point, " + hex(Entry) +
                   ", is not in the program's code");
  if (Done->File.image().hasLoader())
    return failure("a dynamic program is analysed with its libraries");
  Done->Alone.Files.push_back({&Done->File});
  Done->Result.emplace(Done->Alone, LogLayers);
  return Analysis(std::move(Done));
}

Policy Analysis::policy(uint32_t Layers) const {
  return Done->Result->policy(Layers);
}

Expected<CfiPlan>
Analysis::planCfi(function_ref<std::string(uint64_t)> ObjectAt) {
  TimeTraceScope Timed("Sysweir: cfi");
  return cfi::plan({Done->File, *Done->Result->Live, *Done->Result->Targets,
                    Done->Result->Graph},
                   *Done->Result->Found,
                   Done->Result->FlowObstacle.empty()
                       ? Done->Result->CfiObstacle
                       : Done->Result->FlowObstacle,
                   ObjectAt);
}

const std::string &Analysis::flowObstacle() const {
  return Done->Result->FlowObstacle;
}

const std::vector<std::string> &Analysis::warnings() const {
  return Done->Result->Warnings;
}

void Analysis::dump(raw_ostream &Out) const {
  for (const Node &F : Done->Result->Live->routines())
    F.function().dump(Out, printable(Done->File.describe(F.entry())));
}

Execs Analysis::execs() const {
  return findExecs(*Done->Result->Live, *Done->Result->Found);
}

Path Analysis::pathTo(ArrayRef<Grant> Goal,
                      std::optional<uint32_t> After) const {
  return findPathTo(Done->Result->Graph, *Done->Result->Hints, Goal, After);
}

Path Analysis::pathBetween(uint32_t First, uint32_t Next) const {
  return findPathBetween(Done->Result->Graph, Order(Done->Result->Graph), First,
                         Next);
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
