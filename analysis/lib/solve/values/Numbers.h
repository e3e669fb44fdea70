// SPDX-License-Identifier: MIT
//
// System call numbers, by context. A function that passes one of its registers
// on as a number is a wrapper, and makes for each caller the call that it asks
// for.

#ifndef SYSWEIR_LIB_SOLVE_VALUES_NUMBERS_H
#define SYSWEIR_LIB_SOLVE_VALUES_NUMBERS_H

#include "solve/reachability/Pruning.h"
#include "solve/values/ReachingDefs.h"
#include "sysweir/Policy.h"

namespace sysweir {

/// For each register of a function that may become a number, in order, the
/// constants that one caller passes in it; null where they are unknown.
using Context = std::vector<const Choices *>;

class Numbers {
public:
  /// An extraction has also found what cannot run, and the program's \p Set.
  explicit Numbers(const CallGraph &Graph, const Pruning *Paths = nullptr,
                   std::vector<uint64_t> Set = {})
      : Graph(Graph), Paths(Paths), Set(std::move(Set)),
        Wrappers(findWrappers(Graph)) {}

  bool mayRun(Location Where) const { return !Paths || Paths->isLive(Where); }
  /// Those of its registers that may become a number.
  uint64_t numberRegisters(const Node &F) const {
    return Wrappers.lookup(F.Id);
  }
  Context unknownContext(const Node &F) const {
    return Context(llvm::popcount(numberRegisters(F)));
  }
  Context contextOfCall(Location Call, const Context &Outer,
                        const Node &Callee);
  /// The numbers that a site may use; null for any.
  const Choices *atSite(Location Site, const Context &Outer);

  /// The low half of a register before a call or a site; null for anything.
  const Choices *registerAt(Location Where, Reg R);

private:
  const Choices *substitute(Location Where, Reg R, const Context &Outer);
  const Choices *forAnyCaller(Location Site);

  const CallGraph &Graph;
  const Pruning *Paths;
  std::vector<uint64_t> Set;
  llvm::DenseMap<NodeId, uint64_t> Wrappers;
  ValueDomain Domain;
  llvm::DenseMap<std::pair<NodeId, uint64_t>, const Choices *> ForAnyCaller;
};

/// Of every live site, with no regard to order.
std::vector<Policy::State> findStates(const CallGraph &Graph, Numbers &Found);

} // namespace sysweir

#endif
