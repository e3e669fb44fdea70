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

enum class Handlers : uint8_t {
  /// Only libc's sigaction gives them to the kernel, and gets them back.
  KeptByLibc,
  InThePool,
};

class CallTargets {
public:
  CallTargets(const CodeMap &Map, const LiftedProgram &Program, Handlers Rule);

  Callees of(const Function &Caller, const Block &Call) const;
  /// It calls the vDSO, and so none of the program's functions.
  bool leavesProgram(const Function &Caller, const Block &Call) const;
  /// The functions whose address went where it cannot be followed. Any code
  /// may call them with any arguments.
  llvm::ArrayRef<const Function *> pool() const { return Pool; }
  const Callees &signalHandlers() const { return SignalHandlers; }
  /// The pool and the handlers: those with callers that no block shows.
  std::vector<const Function *> withUnknownCallers() const;
  /// Every function that some pointer may reach.
  std::vector<const Function *> all() const;

private:
  const CodeMap &Map;
  std::vector<Callees> Indirect;
  std::vector<const Function *> Pool;
  Callees SignalHandlers;
};

} // namespace sysweir

#endif
