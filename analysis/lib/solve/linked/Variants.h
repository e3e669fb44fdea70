// SPDX-License-Identifier: MIT
//
// Functions, specialised on the constants that their callers pass.

#ifndef SYSWEIR_LIB_SOLVE_LINKED_VARIANTS_H
#define SYSWEIR_LIB_SOLVE_LINKED_VARIANTS_H

#include "ir/Interpreter.h"
#include "lift/linked/Lifter.h"
#include "llvm/ADT/BitVector.h"

namespace sysweir {

/// How a function runs for some arguments. Equal ones are one object.
struct Variant {
  /// The blocks that control cannot reach, and the edges from the others that
  /// it cannot take. Sorted.
  std::vector<uint32_t> DeadBlocks;
  std::vector<std::pair<uint32_t, uint32_t>> DeadEdges;
  /// For the blocks whose direct callee does less than it could.
  std::map<uint32_t, const Variant *> Callees;

  bool reaches(uint32_t Block) const {
    return !llvm::binary_search(DeadBlocks, Block);
  }
  bool goes(uint32_t From, uint32_t To) const {
    return !llvm::binary_search(DeadEdges, std::pair(From, To));
  }
  bool operator<(const Variant &Other) const {
    return std::tie(DeadBlocks, DeadEdges, Callees) <
           std::tie(Other.DeadBlocks, Other.DeadEdges, Other.Callees);
  }
};

class Variants {
public:
  Variants(const CodeMap &Map, const LiftedProgram &Program, Returns Rule);
  ~Variants();

  const Variant &forAnyCaller(const Function &F);

private:
  using Arguments = std::array<std::optional<uint64_t>, 6>;
  class Code;

  bool isWorthSpecialising(const Function *F) const;
  const Variant &specialise(const Function &F, const Arguments &Passed,
                            unsigned Depth);
  Variant interpret(const Function &F, const Arguments &Passed, unsigned Depth);

  std::unique_ptr<Code> Env;
  /// By function.
  llvm::BitVector MayEnterKernel;
  std::vector<std::map<Arguments, const Variant *>> Known;
  std::set<Variant> All;
  const Variant &Whole = *All.emplace().first;
  uint64_t BlocksLeft;
};

} // namespace sysweir

#endif
