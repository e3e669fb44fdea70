// SPDX-License-Identifier: MIT
//
// Walks a policy with flow as the kernel does, to see what it lets a thread do.

#ifndef SYSWEIR_MACHINE_H
#define SYSWEIR_MACHINE_H

#include "sysweir/Policy.h"

namespace sysweir {

class Machine {
public:
  /// Where a thread stands: at a node, or past those at a split.
  using Cursor = uint32_t;
  struct Move {
    Cursor To;
    /// The index of the move before it. A first one has its own.
    size_t Previous;
    /// Else a signal, or a frame that its handler has edited.
    bool IsCall;
  };

  explicit Machine(const Policy &P) : P(P) {}

  size_t size() const { return P.nodeCount() + P.Splits.size(); }
  Cursor start() const;
  Cursor handler(Cursor From) const {
    return enter(From, SYSFLOW_NODE_HANDLER);
  }
  const Policy::Row &next(Cursor At) const;
  uint32_t phase(Cursor At) const;
  /// Null for the start, the handler and the landings.
  const Policy::State *state(Cursor At) const;
  /// Those of the call that leads there.
  const ArgumentRules &arguments(Cursor At) const;

  enum class Signals : uint8_t { None, Any };
  /// Breadth first: \p From, and then each cursor that a thread can come to.
  /// One of \p From is there again if a call leads back to it.
  std::vector<Move> walk(llvm::ArrayRef<Cursor> From, Signals Arriving) const;
  /// By phase, the cursors that a thread can have.
  std::vector<std::vector<Cursor>> phases() const;
  /// All that a thread at one of \p From can ever call.
  AllowedCalls reach(llvm::ArrayRef<Cursor> From) const;

private:
  const Policy::Split *split(Cursor At) const {
    return At < P.nodeCount() ? nullptr : &P.Splits[At - P.nodeCount()];
  }
  uint32_t node(Cursor At) const { return split(At) ? split(At)->Node : At; }
  Cursor inContext(uint32_t Context, uint32_t Node) const;
  Cursor enter(Cursor From, uint32_t Node) const {
    return split(From) ? inContext(split(From)->Context, Node) : Node;
  }

  const Policy &P;
};

} // namespace sysweir

#endif
