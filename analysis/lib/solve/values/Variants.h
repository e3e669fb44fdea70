// SPDX-License-Identifier: MIT
//
// Functions, specialised on the constants that their callers pass.

#ifndef SYSWEIR_LIB_SOLVE_VALUES_VARIANTS_H
#define SYSWEIR_LIB_SOLVE_VALUES_VARIANTS_H

#include "solve/reachability/CallGraph.h"

namespace sysweir {

/// What an evaluation rules out, in a function and below. Equal ones are one
/// object.
struct Variant : DeadCode {
  /// For the blocks whose direct callee does less than it could.
  std::map<uint32_t, const Variant *> Callees;

  bool operator<(const Variant &Other) const {
    return std::tie(DeadBlocks, DeadEdges, Callees) <
           std::tie(Other.DeadBlocks, Other.DeadEdges, Other.Callees);
  }
};

class Variants {
public:
  explicit Variants(const CallGraph &Graph);

  const Variant &forAnyCaller(const Node &F);
  /// Whether that needs its evaluation.
  bool mayGain(const Node &F) const;

private:
  const Node *calleeToSpecialise(const Node &F, const Block &B) const;
  const Variant &specialise(const Node &F, const Passed &Arguments,
                            unsigned Depth);

  const CallGraph &Graph;
  llvm::SetVector<NodeId> MayEnterKernel;
  std::map<NodeId, std::map<Passed, const Variant *>> Known;
  std::set<Variant> All;
  const Variant &Whole = *All.emplace().first;
  /// Bounds the time of one link.
  uint64_t BlocksLeft = 4 << 20;
};

} // namespace sysweir

#endif
