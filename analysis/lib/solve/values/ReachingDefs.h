// SPDX-License-Identifier: MIT
//
// A value, followed back through callers to where it is chosen.

#ifndef SYSWEIR_LIB_SOLVE_VALUES_REACHINGDEFS_H
#define SYSWEIR_LIB_SOLVE_VALUES_REACHINGDEFS_H

#include "solve/reachability/CallGraph.h"

namespace sysweir {

struct ReachingDef {
  Location Where;
  /// None if it is not a constant. An address counts from Module::base().
  std::optional<uint64_t> Value;
  /// The calls that pass it on from there, the last one first.
  std::vector<Location> Through;
  /// The first function that passes it on is called through a pointer that
  /// cannot be followed. Where is the place that takes its address.
  bool IsBeyondCalls = false;
  /// It is the number of a call that another thread has just made.
  enum Repetition : uint8_t { Nothing, IdCall, AnyCall } Repeats = Nothing;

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
/// Of a register on entry to a routine. It may be an address.
std::vector<ReachingDef> reachingDefsOfArgument(const CallGraph &Graph,
                                                NodeId Callee, Reg R);
/// The calls that an edge into a routine stands for. None if they are unknown.
std::optional<std::vector<Location>> callsBy(const CallGraph &Graph,
                                             const Edge &E);

/// By routine, the registers that may become a system call number.
llvm::DenseMap<NodeId, uint64_t> findWrappers(const CallGraph &Graph);

} // namespace sysweir

#endif
