// SPDX-License-Identifier: MIT
//
// The steps from instrumented code to a CfiPlan.

#ifndef SYSWEIR_LIB_CFI_PLAN_H
#define SYSWEIR_LIB_CFI_PLAN_H

#include "solve/order/FlowGraph.h"
#include "sysweir/Cfi.h"
#include "target/CfiInstructions.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/Sequence.h"

namespace sysweir::cfi {

/// What the steps work on.
struct Subject {
  const Module &File;
  const CallGraph &Live;
  const CallTargets &Targets;
  const FlowGraph &Graph;
  /// All that may run. Of a label in compiled code, that is its function.
  llvm::SetVector<const Node *> Functions;

  uint32_t word(uint64_t Address) const {
    return wordAt(File.image(), Address);
  }
  /// A block's instructions, with those that the lifter has no use for.
  Range codeOf(const Node &F, const Block &B) const;
};

inline auto addressesIn(Range Code) {
  return llvm::map_range(llvm::seq(Code.Begin / WordSize, Code.End / WordSize),
                         [](uint64_t Index) { return Index * WordSize; });
}

struct FirstLinks {
  /// The patches that also announce a number, by their address.
  llvm::DenseMap<uint64_t, uint32_t> Numbers;
  /// What replaces the updates of wrappers.
  std::map<uint64_t, uint32_t> Edits;
  llvm::DenseSet<uint64_t> UnlinkedSites;
};
FirstLinks placeFirstLinks(const Subject &S, Numbers &Found);

struct Patch {
  /// Of its XOR.
  uint64_t Address;
  /// Where x27 gets its value: just before, or on each way round a loop.
  llvm::SmallVector<uint64_t, 1> Loads;
};
/// In the order of their slots.
llvm::Expected<std::vector<Patch>> findPatches(const Subject &S);

llvm::Expected<CfiPlan> solveStates(const Subject &S, const FirstLinks &Links);

/// \p Earlier is the obstacle that another step has found, if any. \p ObjectAt
/// names the input that an address came from.
llvm::Expected<CfiPlan>
plan(Subject S, Numbers &Found, llvm::StringRef Earlier,
     llvm::function_ref<std::string(uint64_t)> ObjectAt);

} // namespace sysweir::cfi

#endif
