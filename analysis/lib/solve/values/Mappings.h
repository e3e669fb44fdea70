// SPDX-License-Identifier: MIT
//
// What a program does to the rights of memory, its own above all.

#ifndef SYSWEIR_LIB_SOLVE_VALUES_MAPPINGS_H
#define SYSWEIR_LIB_SOLVE_VALUES_MAPPINGS_H

#include "solve/pointers/CallTargets.h"
#include "solve/values/Numbers.h"

namespace sysweir {

struct Mappings {
  /// It may get executable memory, and so run code that has not been lifted.
  bool MakesCode = false;
  bool WritesConstants = false;
  /// The functions that it may rewrite.
  std::vector<const Node *> Patched;
  /// Its own memory where unknown system call instructions may run.
  std::vector<Extent> Open;
  /// Why each layer cannot be enforced; empty if it can.
  std::string FlowObstacle, CfiObstacle;
};

Mappings findMappings(const CallGraph &Graph, Numbers &Found);

} // namespace sysweir

#endif
