// SPDX-License-Identifier: MIT
//
// A value, followed back through callers to where it is chosen.

#ifndef SYSWEIR_LIB_STOCK_ORIGINS_H
#define SYSWEIR_LIB_STOCK_ORIGINS_H

#include "CallGraph.h"

namespace sysweir {

struct Origin {
  Spot Where;
  /// None if it is not a constant. An address is as Outline counts it.
  std::optional<uint64_t> Value;
  /// The calls that pass it on from there, the last one first.
  std::vector<Spot> Through;
};

/// Of a register just before a call or a system call.
std::vector<Origin> originsAt(const CallGraph &Graph, Spot Where, Reg R);
/// Of a register on entry to a routine.
std::vector<Origin> originsOfArgument(const CallGraph &Graph, NodeId Callee,
                                      Reg R);

/// The indirect calls that a pointer can get to, from where it is made. None if
/// it gets to somewhere that it cannot be followed.
std::optional<std::vector<Spot>> callsThrough(const CallGraph &Graph,
                                              const Edge &Taken);

} // namespace sysweir

#endif
