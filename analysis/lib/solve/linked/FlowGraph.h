// SPDX-License-Identifier: MIT
//
// The whole program as one graph whose only events are calls and system calls.

#ifndef SYSWEIR_LIB_SOLVE_LINKED_FLOWGRAPH_H
#define SYSWEIR_LIB_SOLVE_LINKED_FLOWGRAPH_H

#include "solve/linked/Numbers.h"
#include "solve/linked/Variants.h"
#include "sysweir/Policy.h"

namespace sysweir {

struct FlowGraph {
  using NodeId = uint32_t;
  using CloneId = uint32_t;
  using StateId = uint32_t;

  struct Node {
    enum Kind : uint8_t { Plain, Call, Syscall, Return, LongJump };
    Kind What = Plain;
    bool IsIndirect = false;
    CloneId Clone = 0;
    /// Of the call or the system call, where there is one.
    uint64_t Address = 0;
    /// Where control goes, after the call or the system call if there is one.
    llvm::SmallVector<NodeId, 2> Successors;
    /// The clones that it may call, or the states that it may enter.
    llvm::SmallVector<uint32_t, 2> Choices;
  };

  /// A function for one choice of the constants that its callers pass to it.
  struct Clone {
    /// Null for what stands for the pool, and for the kernel's call of a
    /// handler.
    const Function *Code;
    NodeId Entry;
  };

  std::vector<Node> Nodes;
  std::vector<Clone> Clones;
  /// In the policy's order, with empty rows.
  std::vector<Policy::State> States;

  CloneId Start = 0;
  /// None if the program cannot install a signal handler.
  std::optional<CloneId> Handler;
  /// It may give handlers to the kernel, or get them back, without libc.
  bool BypassesSigaction = false;
  std::vector<CloneId> Setjmps;
  /// What handlers return to.
  std::vector<const Function *> Restorers;
  /// Where a handler may send a thread, and the nodes that stand for it.
  std::map<uint64_t, std::vector<NodeId>> Landings;
};

/// What the program may run besides the code that has been lifted.
struct GeneratedCode {
  bool Exists = false;
  /// Origin only logs, so such code may make system calls wherever it is.
  bool MayEnterKernel = false;
  /// The parts of the program's own memory from which it may in any case.
  std::vector<Range> Open;
};

FlowGraph buildFlowGraph(const CodeMap &Map, const LiftedProgram &Program,
                         const CallTargets &Targets, Numbers &Found,
                         Variants &Specialised, Returns Rule,
                         const GeneratedCode &Generated);

} // namespace sysweir

#endif
