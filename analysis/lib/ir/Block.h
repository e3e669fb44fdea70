// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_LIB_IR_BLOCK_H
#define SYSWEIR_LIB_IR_BLOCK_H

#include "sysweir/Facts.h"

namespace sysweir {

struct Block {
  /// How it ends. A call or a system call that returns has one successor.
  enum Kind : uint8_t {
    Plain,
    Call,
    TailCall,
    Syscall,
    Return,
    /// One of which no fact tells. Its successors come from reading its table.
    IndirectJump,
  };
  Kind What = Plain;
  /// Control may arrive from anywhere, as code takes this block's address or
  /// nothing is seen to reach it.
  bool IsLabel = false;
  /// It goes to its second successor if a condition holds, else to its first.
  bool IsBranch = false;
  /// Empty for a block that only stands for an edge, such as a tail call.
  Range Code;
  /// The instruction that ends it, or the end that its routine runs on from.
  uint64_t Last = 0;
  llvm::SmallVector<uint32_t, 2> Successors;
  /// Where an exception from its call lands, if that is known. Else zero.
  uint32_t Pad = 0;
  /// It is a label only for that reason.
  bool IsPad = false;
  /// Of its function's statements.
  uint32_t First = 0, Count = 0;

  bool hasCode() const { return Code.Begin != Code.End; }
  /// That may be a tail call or a return, or go to a label.
  bool isUnreadJump() const {
    return What == IndirectJump && Successors.empty();
  }
  bool isCall() const { return What == Call || What == TailCall; }
  bool mayCall() const { return isCall() || What == IndirectJump; }
};

} // namespace sysweir

#endif
