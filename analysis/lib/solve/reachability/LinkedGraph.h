// SPDX-License-Identifier: MIT
//
// The references that the linker has recorded. An edge is a Pointer where the
// compiler's facts follow the address, and else Invoked.

#ifndef SYSWEIR_LIB_SOLVE_REACHABILITY_LINKEDGRAPH_H
#define SYSWEIR_LIB_SOLVE_REACHABILITY_LINKEDGRAPH_H

#include "solve/reachability/CallGraph.h"

namespace sysweir {

class LinkedGraph final : public CallGraph {
public:
  /// It is whole at once.
  explicit LinkedGraph(const Loaded &In);

private:
  void expand(const Node &N) override;
  bool isFollowed(Location From) const;
  void reachCode(Location From, uint64_t Entry, Edge::Kind What);
  void reachData(Location From, Range Data, Edge::Kind What) {
    reach(From, In, {Data.Begin, Data.End - Data.Begin}, What);
  }
  void refer(Location From, const Layout::Reference &R);
  void referToCode(Location From, uint64_t To);
  void adoptOrphans(const Node &N);

  const Loaded &In;
  const CodeMap &Map;
  /// The instructions without facts that live routines hold.
  llvm::DenseSet<uint64_t> Reached;
};

} // namespace sysweir

#endif
