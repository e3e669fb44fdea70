// SPDX-License-Identifier: MIT
//
// Which functions each indirect call may reach.

#ifndef SYSWEIR_LIB_SOLVE_LINKED_POINTERS_H
#define SYSWEIR_LIB_SOLVE_LINKED_POINTERS_H

#include "lift/linked/Lifter.h"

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
  /// What handlers set the program counter to.
  const Callees &resumedAt() const { return ResumedAt; }
  /// The chunks of RELRO that the program may write to.
  llvm::ArrayRef<Range> variablesInRelro() const { return VariablesInRelro; }

private:
  const CodeMap &Map;
  std::vector<Callees> Indirect;
  std::vector<const Function *> Pool;
  Callees SignalHandlers, ResumedAt;
  std::vector<Range> VariablesInRelro;
};

/// An argument of one function's direct calls to another. Without a callee it
/// has no flows.
struct CallArgument {
  const Function *Caller, *Callee;
  uint8_t Slot;
};

/// Where addresses in the program's own data and functions are seen to go.
/// Those that pass through the pool are not seen.
struct OwnMemory {
  /// For each argument that was asked about.
  std::vector<std::vector<Range>> Passed;
  std::vector<Range> Called, StoredTo;
};
OwnMemory traceOwnMemory(const CodeMap &Map, const LiftedProgram &Program,
                         llvm::ArrayRef<CallArgument> Arguments);

} // namespace sysweir

#endif
