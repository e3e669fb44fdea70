// SPDX-License-Identifier: MIT
//
// A value, followed back through callers to where it is chosen.

#ifndef SYSWEIR_LIB_SOLVE_STOCK_REACHINGDEFS_H
#define SYSWEIR_LIB_SOLVE_STOCK_REACHINGDEFS_H

#include "solve/stock/CallGraph.h"

namespace sysweir {

struct ReachingDef {
  Location Where;
  /// None if it is not a constant. An address is as LazyFunction counts it.
  std::optional<uint64_t> Value;
  /// The calls that pass it on from there, the last one first.
  std::vector<Location> Through;
  /// Where is no call: it takes the address of the outermost of those.
  bool IsBeyondCalls = false;

  /// The furthest place that the value is known to pass.
  Location furthestUse() const {
    return IsBeyondCalls && !Through.empty() ? Through.back() : Where;
  }
};

/// Of a register just before a call or a system call.
std::vector<ReachingDef> reachingDefsAt(const CallGraph &Graph, Location Where,
                                        Reg R);
/// Of a value that a routine has at some point. Null is unknown.
std::vector<ReachingDef> reachingDefsOf(const CallGraph &Graph, Location Where,
                                        const Choices *Value);
/// Of a register on entry to a routine.
std::vector<ReachingDef> reachingDefsOfArgument(const CallGraph &Graph,
                                                NodeId Callee, Reg R);

/// The indirect calls that a pointer can get to, from where it is made. None if
/// it gets to somewhere that it cannot be followed.
std::optional<std::vector<Location>> callsThrough(const CallGraph &Graph,
                                                  const Edge &Taken);

} // namespace sysweir

#endif
