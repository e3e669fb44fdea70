// SPDX-License-Identifier: MIT
//
// The references that the linker has recorded. An edge is a Pointer where the
// compiler's facts follow the address, and else Invoked.

#ifndef SYSWEIR_LIB_SOLVE_REACHABILITY_LINKEDGRAPH_H
#define SYSWEIR_LIB_SOLVE_REACHABILITY_LINKEDGRAPH_H

#include "solve/reachability/CallGraph.h"

namespace sysweir {

/// Modules with facts, and what a loader makes of them.
struct Process {
  /// The program, and then its loader if it has one.
  std::deque<Loaded> Files;
  /// By file, the definitions of each dynamic symbol but a thread-local one. Of
  /// a variable that the program has copied, those that it was copied from.
  std::map<const Loaded *, std::vector<llvm::SmallVector<Address, 1>>> Bindings,
      Originals;
  /// What dlsym may return.
  std::vector<Address> LookedUp;
};

class LinkedGraph final : public CallGraph {
public:
  /// It is whole at once.
  explicit LinkedGraph(const Process &All);

  llvm::SmallVector<Address, 1> meaningsOf(const Loaded &In,
                                           uint64_t At) const override;

private:
  void expand(const Node &N) override;
  void expandFile(const Node &N);
  bool isFollowed(Location From) const;
  void reachCode(Location From, Address Entry, Edge::Kind What);
  void reachData(Location From, const Loaded &In, Range Data, Edge::Kind What) {
    reach(From, In, {Data.Begin, Data.End - Data.Begin}, What);
  }
  void reachDefinition(Location From, Address Symbol, Edge::Kind What);
  void refer(Location From, const Layout::Reference &R);
  void referToCode(Location From, Address To);
  void adoptOrphans(const Node &N);

  const Process &All;
  /// The instructions without facts that live routines hold.
  llvm::DenseSet<std::pair<const Loaded *, uint64_t>> Reached;
};

} // namespace sysweir

#endif
