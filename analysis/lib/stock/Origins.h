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
  /// Where is no call: it takes the address of the outermost of those.
  bool IsBeyondCalls = false;

  /// The furthest place that the value is known to pass.
  Spot furthestUse() const {
    return IsBeyondCalls && !Through.empty() ? Through.back() : Where;
  }
};

/// Of a register just before a call or a system call.
std::vector<Origin> originsAt(const CallGraph &Graph, Spot Where, Reg R);
/// Of a value that a routine has at some point. Null is unknown.
std::vector<Origin> originsOf(const CallGraph &Graph, Spot Where,
                              const Choices *Value);
/// Of a register on entry to a routine.
std::vector<Origin> originsOfArgument(const CallGraph &Graph, NodeId Callee,
                                      Reg R);

/// The indirect calls that a pointer can get to, from where it is made. None if
/// it gets to somewhere that it cannot be followed.
std::optional<std::vector<Spot>> callsThrough(const CallGraph &Graph,
                                              const Edge &Taken);

} // namespace sysweir

#endif
