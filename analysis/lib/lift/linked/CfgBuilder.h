// SPDX-License-Identifier: MIT
//
// What the lifter has found of one function, before that is cut into blocks.

#ifndef SYSWEIR_LIB_LIFT_LINKED_CFGBUILDER_H
#define SYSWEIR_LIB_LIFT_LINKED_CFGBUILDER_H

#include "lift/linked/Lifter.h"
#include "llvm/ADT/DenseSet.h"

namespace sysweir {

struct DecodedFunction {
  llvm::DenseMap<uint64_t, Instruction> Decoded;
  /// Where a block must begin.
  llvm::DenseSet<uint64_t> Leaders;
  llvm::SetVector<uint64_t> Labels;
  /// Where an unresolved jump may go; filled by the first.
  llvm::SetVector<uint64_t> Everywhere;
  /// Calls and system calls after which control goes on.
  llvm::DenseSet<uint64_t> Continuing;
  /// To be woken when this function returns: a call, or zero for a tail call.
  std::vector<std::pair<Function *, uint64_t>> Waiting;
};

bool isTailCall(const CodeMap &Map, const Function &F, uint64_t To);

/// Whether control goes on to the next instruction with no call in between.
bool fallsThrough(const CodeMap &Map, const Function &F, uint64_t Address,
                  const Instruction &I);

/// Where an asm goto statement that starts here may leave to, by ways that its
/// bytes do not show: a fault, a patch, or the abort of a restartable sequence.
llvm::ArrayRef<uint64_t> sideExits(const Function &F, uint64_t Address,
                                   const Instruction &I);

void buildCfg(const CodeMap &Map, const LiftedProgram &Program,
              const DecodedFunction &D, Function &F);

} // namespace sysweir

#endif
