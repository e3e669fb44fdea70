// SPDX-License-Identifier: MIT
//
// Which functions each indirect call may reach.

#ifndef SYSWEIR_LIB_POINTERS_H
#define SYSWEIR_LIB_POINTERS_H

#include "Lifter.h"

namespace sysweir {

struct Callees {
  std::vector<const Function *> Named;
  /// Also every function in the pool.
  bool IncludesPool = false;
};

class CallTargets {
public:
  CallTargets(const CodeMap &Map, const LiftedProgram &Program);

  Callees of(const Function &Caller, const Block &Call) const;
  /// The functions whose address went where it cannot be followed. Any code
  /// may call them with any arguments, and so may the kernel.
  llvm::ArrayRef<const Function *> pool() const { return Pool; }
  /// Every function that some pointer may reach.
  std::vector<const Function *> all() const;

private:
  std::vector<Callees> Indirect;
  std::vector<const Function *> Pool;
};

} // namespace sysweir

#endif
