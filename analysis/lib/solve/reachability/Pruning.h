// SPDX-License-Identifier: MIT
//
// Follows constant arguments into callees. An instruction is dead if, for every
// chain of callers, the constants that they pass keep control away from it.
// Only instructions on a shortest path to something that is asked for are
// examined; when one dies, the next shortest path is.

#ifndef SYSWEIR_LIB_SOLVE_REACHABILITY_PRUNING_H
#define SYSWEIR_LIB_SOLVE_REACHABILITY_PRUNING_H

#include "solve/reachability/CallGraph.h"

namespace sysweir {

class Pruning {
public:
  explicit Pruning(const CallGraph &Graph);

  /// For each goal, the index of one of its locations that may run, if any
  /// does.
  std::vector<std::optional<size_t>>
  findWitnesses(llvm::ArrayRef<std::vector<Location>> Goals, bool Prunes);

  bool isLive(NodeId Id) const { return Depth[Id] != Unreached; }
  bool isLive(Location S) const {
    return isLive(S.Node) && !Dead.contains(S.key());
  }
  /// From the start.
  std::vector<Edge> pathTo(NodeId Id) const;

private:
  static constexpr uint32_t Unreached = UINT32_MAX;

  void findPaths();
  bool isOwnLabel(const Edge &E) const;
  bool mayRun(llvm::SmallVectorImpl<Location> &Chain, unsigned &Budget);
  bool confirm(Location S);

  const CallGraph &Graph;
  std::vector<uint32_t> Depth, ReachedBy;
  llvm::DenseSet<std::pair<NodeId, uint64_t>> Dead, Confirmed;
};

} // namespace sysweir

#endif
