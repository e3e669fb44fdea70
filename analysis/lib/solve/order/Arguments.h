// SPDX-License-Identifier: MIT
//
// What the arguments of each system call of a flow graph may be.

#ifndef SYSWEIR_LIB_SOLVE_ORDER_ARGUMENTS_H
#define SYSWEIR_LIB_SOLVE_ORDER_ARGUMENTS_H

#include "solve/order/FlowGraph.h"

namespace sysweir {

/// What no evaluation shows, or none can be trusted on.
struct ArgumentHints {
  ArgumentHints(const CallGraph &Live, const FlowGraph &Graph);

  Arch Architecture;
  /// Stock code that calls what may return twice: nothing tells which of its
  /// stack slots have changed by then.
  llvm::DenseSet<const Node *> Opaque;
  /// libc's fopen, if every mode that it is given only reads.
  const Node *OpensToRead = nullptr;
  /// libc's syscall(), if the program has it.
  const Node *Syscall = nullptr;
};

class Arguments {
public:
  using Seed = std::pair<FlowGraph::CloneId, Passed>;

  /// From the graph's roots.
  Arguments(const FlowGraph &Graph, const ArgumentHints &Hints);
  /// From clones that are entered with those constants, and through the calls
  /// in \p Region alone.
  Arguments(const FlowGraph &Graph, const ArgumentHints &Hints,
            llvm::ArrayRef<Seed> Seeds, const llvm::BitVector *Region);

  /// None if nothing calls it.
  const std::optional<Passed> &passedTo(FlowGraph::CloneId Clone) const {
    return Given[Clone];
  }
  /// Of a call or a system call.
  bool runs(const FlowGraph::Point &N) const;
  ArgumentRules rulesAt(const FlowGraph::Point &N,
                        FlowGraph::StateId State) const;

private:
  const FlowGraph &Graph;
  const ArgumentHints &Hints;
  std::vector<std::optional<Passed>> Given;
  /// Null where nothing is known.
  std::vector<const Evaluation *> Evaluated;
};

/// The clones from which a system call, a throw, a longjmp or a place where one
/// may arrive can be reached.
llvm::BitVector findLoudClones(const FlowGraph &Graph);

/// Gives the states their rules. The points that no caller's constants let run
/// go, and so do the states that only they enter.
void constrainStates(FlowGraph &Graph, const ArgumentHints &Hints);

} // namespace sysweir

#endif
