// SPDX-License-Identifier: MIT
//
// The reachable part of a program, as functions and blocks.

#ifndef SYSWEIR_LIB_LIFT_LINKED_LIFTER_H
#define SYSWEIR_LIB_LIFT_LINKED_LIFTER_H

#include "ir/Function.h"
#include "load/CodeMap.h"
#include <deque>

namespace sysweir {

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
  /// One where an exception may resume a function, or zero.
  uint64_t LandingPad = 0;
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
