// SPDX-License-Identifier: MIT
//
// Which functions each indirect call may reach.

#ifndef SYSWEIR_LIB_SOLVE_POINTERS_CALLTARGETS_H
#define SYSWEIR_LIB_SOLVE_POINTERS_CALLTARGETS_H

#include "solve/reachability/CallGraph.h"

namespace sysweir {

/// Some of a module's addresses.
struct Extent : Range {
  const Loaded *In;
};

struct Callees {
  std::vector<const Node *> Named;
  /// Also every function in the pool.
  bool IncludesPool = false;
  /// But for those that need more argument slots than this.
  unsigned SlotsSet = Place::IntegerSlots;
};

/// It would use as an address what a call with fewer leaves unset.
unsigned slotsNeededBy(const Node &F);
/// The most that any of its calls through a pointer sets.
unsigned slotsSetBy(const Node &F);

enum class Handlers : uint8_t {
  /// Only libc's sigaction gives them to the kernel, and gets them back.
  KeptByLibc,
  InThePool,
};

enum class Methods : uint8_t {
  /// Only code with facts reads vtables, unless some without is seen to.
  InVtables,
  InThePool,
};

class CallTargets {
public:
  CallTargets(const CallGraph &Graph, Handlers Rule,
              Methods Virtual = Methods::InVtables);

  Callees of(const Node &Caller, const Block &Call) const;
  /// What the resolvers of indirect functions may bind a call to.
  Callees chosenAt(const Node &Caller, const Block &Call) const;
  /// It calls the vDSO, or finds a thread-local variable, and so calls none of
  /// the program's functions.
  bool leavesProgram(const Node &Caller, const Block &Call) const;
  /// The functions whose address went where it cannot be followed. Any code
  /// may call them with any arguments.
  llvm::ArrayRef<const Node *> pool() const { return Pool; }
  const Callees &signalHandlers() const { return SignalHandlers; }
  /// The pool and the handlers: those with callers that no block shows.
  std::vector<const Node *> withUnknownCallers() const;
  /// Every function that some pointer may reach.
  std::vector<const Node *> all() const;
  /// What handlers set the program counter to.
  const Callees &resumedAt() const { return ResumedAt; }
  /// The chunks of RELRO that the program may write to.
  llvm::ArrayRef<Extent> variablesInRelro() const { return VariablesInRelro; }

private:
  const CallGraph &Graph;
  std::vector<Callees> Indirect;
  std::vector<const Node *> Pool;
  Callees SignalHandlers, ResumedAt;
  std::vector<Extent> VariablesInRelro;
};

/// An argument of one function's direct calls to another. Without a callee it
/// has no flows.
struct CallArgument {
  const Node *Caller, *Callee;
  uint8_t Slot;
};

/// Where addresses in the program's own data and functions are seen to go.
/// Those that pass through the pool are not seen.
struct OwnMemory {
  /// For each argument that was asked about.
  std::vector<std::vector<Extent>> Passed;
  std::vector<Extent> Called, StoredTo;
};
OwnMemory traceOwnMemory(const CallGraph &Graph,
                         llvm::ArrayRef<CallArgument> Arguments);

/// The indirect calls that a pointer can get to, from where it is made. None if
/// it gets to somewhere that it cannot be followed.
std::optional<std::vector<Location>> callsThrough(const CallGraph &Graph,
                                                  const Edge &Taken);

/// The handler that musl's __synccall installs, or null.
const Node *findBroadcastHandler(const CallGraph &Graph);

} // namespace sysweir

#endif
