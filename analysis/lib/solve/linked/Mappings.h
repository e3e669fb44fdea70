// SPDX-License-Identifier: MIT
//
// What a program does to the rights of memory, its own above all.

#ifndef SYSWEIR_LIB_SOLVE_LINKED_MAPPINGS_H
#define SYSWEIR_LIB_SOLVE_LINKED_MAPPINGS_H

#include "solve/linked/Numbers.h"

namespace sysweir {

struct Mappings {
  /// It may get executable memory, and so run code that has not been lifted.
  bool MakesCode = false;
  bool WritesConstants = false;
  /// The entries of the functions that it may rewrite.
  std::vector<uint64_t> Patched;
  /// Its own memory where unknown system call instructions may run.
  std::vector<Range> Open;
  /// Why each layer cannot be enforced; empty if it can.
  std::string FlowObstacle, CfiObstacle;
};

Mappings findMappings(const CodeMap &Map, const Target &Machine,
                      const LiftedProgram &Program, Numbers &Found);

} // namespace sysweir

#endif
