// SPDX-License-Identifier: MIT
//
// A function as a control-flow graph. Both front ends make these.

#ifndef SYSWEIR_LIB_IR_FUNCTION_H
#define SYSWEIR_LIB_IR_FUNCTION_H

#include "ir/CompiledCode.h"
#include "target/Target.h"
#include "llvm/ADT/SetVector.h"

namespace sysweir {

struct Function;

struct Block {
  /// How it ends. A call or a system call that returns has one successor.
  enum Kind : uint8_t {
    Plain,
    Call,
    TailCall,
    Syscall,
    Return,
    /// An indirect jump of which nothing is known.
    UnresolvedJump,
  };
  Kind What = Plain;
  /// Code takes this block's address, so control may arrive from anywhere.
  bool IsLabel = false;
  /// It calls an address that no fact accounts for.
  bool CallsAnything = false;
  /// Empty for a block that only stands for an edge, such as a tail call.
  Range Code;
  /// The instruction that ends it.
  uint64_t Last = 0;
  /// Null for an indirect call.
  Function *Callee = nullptr;
  llvm::SmallVector<uint32_t, 2> Successors;
  /// A signal handler may change registers where its assembly faults or waits.
  bool MeetsHandlers = false;

  bool isCall() const { return What == Call || What == TailCall; }
  bool branches() const {
    return What == Plain && Successors.size() == 2 &&
           Successors[0] != Successors[1];
  }
};

/// All the code that control can reach from an entry without a call.
/// Hand-written functions may share code.
struct Function {
  uint32_t Index;
  uint64_t Entry;
  const CompiledCode *Compiled;
  bool Returns = false;
  /// The callee-saved registers that it does not save.
  uint64_t Unsaved = 0;
  /// The first is the entry.
  std::vector<Block> Blocks;
  /// The functions whose address it takes.
  llvm::SmallSetVector<Function *, 2> Mentions;

  bool hasFactsAt(uint64_t Address) const {
    return Compiled && Compiled->covers(Address);
  }
  bool storesInto(Place Field) const {
    return Compiled && Compiled->storesInto(Field);
  }
};

/// Its blocks and their operations, for whoever debugs the analysis.
void dump(llvm::raw_ostream &Out, const Function &F, llvm::StringRef Name,
          const Target &Machine);

} // namespace sysweir

#endif
