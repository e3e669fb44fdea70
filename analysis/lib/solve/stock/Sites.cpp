// SPDX-License-Identifier: MIT

#include "solve/stock/Sites.h"
#include "runtime/Libc.h"

using namespace llvm;

namespace sysweir {

void findOrigin(const CallGraph &Graph, const Pruning &Paths,
                ArrayRef<SiteClaim> Sites, Extraction &Result) {
  const Scope &Files = Graph.scope();
  Policy &P = Result.Origin;
  P.Architecture = Result.Architecture;
  P.Layers = SYSWEIR_LAYER_ORIGIN;
  P.RefusesLibraries = Files.files().size() > 1 || !Files.missed().empty() ||
                       !Result.Waived.empty();
  for (const Gap &Each : Result.Gaps) {
    P.RefusesLibraries |= Each.What == Gap::Library;
    if (Each.What == Gap::Abi || Each.What == Gap::Graph)
      Result.OriginObstacle = Each.Text;
  }
  if (Files.loader())
    Result.OriginObstacle = "it is dynamically linked";
  Result.FlowObstacle = Files.program().File->symbolMap().goFunctions().empty()
                            ? "without the compiler's facts, nothing shows "
                              "that it keeps to one stack"
                            : "Go's scheduler moves threads between stacks";

  // The states of a site that takes any number come last.
  std::set<std::tuple<uint64_t, bool, uint32_t>> States;
  for (const auto &[Site, By, RepeatsIdCall] : Sites) {
    if (Graph[Site.Node].In != &Files.program() || !Paths.isLive(Site) ||
        !Paths.isLive(By.Where))
      continue;
    auto Add = [&, At = Site.At](uint32_t Number) {
      if (Result.Syscalls.count(Number))
        States.emplace(At, false, Number);
    };
    if (RepeatsIdCall)
      for (StringRef Name : libc::IdCalls)
        Add(*syscallNumber(P.Architecture, Name));
    else if (By.Value)
      Add(*By.Value);
    else
      States.emplace(Site.At, true, 0);
  }
  for (auto [Site, IsAny, Number] : States)
    P.States.push_back({Site, IsAny ? std::nullopt : std::optional(Number)});
}

} // namespace sysweir
