// SPDX-License-Identifier: MIT
//
// The steps for modules that all have facts, in order.

#ifndef SYSWEIR_LIB_LINKEDANALYSIS_H
#define SYSWEIR_LIB_LINKEDANALYSIS_H

#include "lift/linked/LinkedModule.h"
#include "solve/order/Arguments.h"
#include "solve/reachability/LinkedGraph.h"

namespace sysweir {

class LinkedAnalysis {
public:
  /// Every file of \p All is a LinkedModule.
  LinkedAnalysis(const Process &All, uint32_t LogLayers);

  /// With those of origin and flow in \p Layers that can be enforced, and
  /// without its modules.
  Policy policy(uint32_t Layers) const;

  std::unique_ptr<LinkedGraph> Live;
  std::string OriginObstacle, FlowObstacle, CfiObstacle;
  std::unique_ptr<CallTargets> Targets;
  std::unique_ptr<Numbers> Found;
  FlowGraph Graph;
  std::optional<ArgumentHints> Hints;
  std::vector<std::string> Warnings;

private:
  void lift(Habits Assumed);
  void findValues();
  void findObstacles();
  void warn();

  const Process &All;
  uint32_t LogLayers;
  Handlers KeptBy = Handlers::KeptByLibc;
  StackUse Stacks;
  GeneratedCode Generated;
};

} // namespace sysweir

#endif
