// SPDX-License-Identifier: MIT
//
// The whole program as one graph whose only events are calls and system calls.

#ifndef SYSWEIR_LIB_SOLVE_ORDER_FLOWGRAPH_H
#define SYSWEIR_LIB_SOLVE_ORDER_FLOWGRAPH_H

#include "solve/order/StackCheck.h"
#include "solve/pointers/CallTargets.h"
#include "solve/values/Numbers.h"
#include "solve/values/Variants.h"
#include "sysweir/Policy.h"

namespace sysweir {

struct FlowGraph {
  using PointId = uint32_t;
  using CloneId = uint32_t;
  using StateId = uint32_t;

  struct Point {
    enum Kind : uint8_t { Plain, Call, Syscall, Return, LongJump, Throw };
    Kind What = Plain;
    bool IsIndirect = false;
    CloneId Clone = 0;
    /// Of the call or the system call, where there is one.
    uint64_t Address = 0;
    /// Where control goes, after the call or the system call if there is one.
    llvm::SmallVector<PointId, 2> Successors;
    /// The clones that it may call, or the states that it may enter.
    llvm::SmallVector<uint32_t, 2> Choices;
    /// Where control goes if the callee leaves by a Throw, which is a second
    /// way of returning. Zero in a program without exceptions.
    PointId Unwind = 0;
  };

  /// A function for one choice of the constants that its callers pass to it.
  struct Clone {
    /// Null for what stands for the pool, and for the kernel's call of a
    /// handler.
    const Node *Code;
    PointId Entry;
    /// It is entered past the function's entry.
    bool IsInside = false;
  };

  std::vector<Point> Points;
  std::vector<Clone> Clones;
  /// In the policy's order, with empty rows.
  std::vector<Policy::State> States;

  CloneId Start = 0;
  /// None if the program cannot install a signal handler.
  std::optional<CloneId> Handler;
  /// The same for a thread that no other thread can ask to repeat a call, as
  /// libc does for setuid, in Broadcaster.
  std::optional<CloneId> LoneHandler;
  const Node *Broadcaster = nullptr;
  /// The clones that may run though no point calls them, with any arguments.
  std::vector<CloneId> Roots;
  /// It may give handlers to the kernel, or get them back, without libc.
  bool BypassesSigaction = false;
  std::vector<CloneId> Setjmps;
  /// The unwinder's, in which every Throw has its cause.
  std::vector<CloneId> Throwers;
  /// Where else a longjmp may arrive.
  std::vector<PointId> Resumptions;
  /// What handlers return to.
  std::vector<const Node *> Restorers;
  /// By the policy's address, where a handler may send a thread, and the points
  /// that stand for it.
  std::map<uint64_t, std::vector<PointId>> Landings;
};

/// What the program may run besides the code that has been lifted.
struct GeneratedCode {
  bool Exists = false;
  /// Origin only logs, so such code may make system calls wherever it is.
  bool MayEnterKernel = false;
  /// By the policy's addresses, the parts of the program's own memory from
  /// which it may in any case.
  std::vector<Range> Open;
};

/// With an obstacle in \p Stacks, only its states count.
FlowGraph buildFlowGraph(const CallGraph &Live, const CallTargets &Targets,
                         Numbers &Found, Variants &Specialised,
                         const StackUse &Stacks,
                         const GeneratedCode &Generated);

} // namespace sysweir

#endif
