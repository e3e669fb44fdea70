// SPDX-License-Identifier: MIT
//
// The reachable part of a program, as functions and blocks.

#ifndef SYSWEIR_LIB_LIFTER_H
#define SYSWEIR_LIB_LIFTER_H

#include "CodeMap.h"
#include "target/Target.h"
#include "llvm/ADT/SetVector.h"
#include <deque>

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
    WildJump,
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

struct LiftedProgram {
  /// The first is the entry point.
  std::deque<Function> Functions;
  llvm::DenseMap<uint64_t, Function *> ByEntry;

  /// Functions whose address or whose calls no fact accounts for.
  llvm::SetVector<Function *> Leaked;
  llvm::SetVector<const Function *> CalledWithoutFacts;
  /// Where data holds the address of a function, or of data, from the start.
  struct InitialPointer {
    uint64_t Place;
    const Function *Code;
    const Layout::Reference *Data;
  };
  std::vector<InitialPointer> InitialPointers;
  /// Data whose address no fact accounts for.
  std::vector<Range> LeakedData;

  llvm::SetVector<uint64_t> ForeignSyscalls, Undecodable;
};

enum class Returns : uint8_t {
  /// A call returns if the callee has a way to return.
  ByTheRules,
  /// For a program that moves between stacks or edits return addresses.
  Always,
};

LiftedProgram lift(const CodeMap &Map, const Target &Machine, Returns Rule);

} // namespace sysweir

#endif
