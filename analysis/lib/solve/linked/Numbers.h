// SPDX-License-Identifier: MIT
//
// System call numbers, followed from a site back through its wrappers.

#ifndef SYSWEIR_LIB_SOLVE_LINKED_NUMBERS_H
#define SYSWEIR_LIB_SOLVE_LINKED_NUMBERS_H

#include "ir/Interpreter.h"
#include "solve/linked/Pointers.h"
#include "llvm/ADT/BitVector.h"

namespace sysweir {

/// For each register of a function that may become a number, in order, the
/// constants that one caller passes in it; null where they are unknown.
using Context = std::vector<const Choices *>;

class Numbers {
public:
  Numbers(const CodeMap &Map, const Target &Machine,
          const LiftedProgram &Program, const CallTargets &Targets);

  Context unknownContext(const Function &F) const;
  Context contextOfCall(const Function &Caller, const Context &Outer,
                        uint32_t Block, const Function &Callee);

  /// The numbers that a site may use; null for any.
  const Choices *atSite(const Function &F, const Context &Outer,
                        uint32_t Block);

  /// What a register holds at the end of a block; null for anything.
  const Choices *registerAt(const Function &F, uint32_t Block, Reg R);
  /// Those of its registers that may become a number.
  uint64_t numberRegisters(const Function &F) const {
    return NumberRegisters[F.Index];
  }

  struct Constants {
    std::vector<uint64_t> Known;
    /// It may also be anything else.
    bool IsOpen = false;
  };
  /// The same as registerAt, as from any caller.
  Constants constantsAt(const Function &F, uint32_t Block, Reg R);

private:
  using RegisterSets = std::array<const Choices *, StackedReturnAddress>;
  struct CallSite {
    const Function *Caller;
    uint32_t Block;
  };

  void findWrappers();
  const Choices *substitute(const Choices *Set, const Function &F,
                            const Context &Outer);
  Constants fromAnyCaller(const Choices *Set, const Function &F);

  const CodeMap &Map;
  const Target &Machine;
  const LiftedProgram &Program;
  ValueDomain Domain;
  /// By function.
  std::vector<std::vector<CallSite>> Callers;
  llvm::BitVector HasUnknownCallers;
  std::vector<uint64_t> NumberRegisters;
  /// By function and block, for the functions that have been interpreted.
  llvm::DenseMap<uint32_t, std::map<uint32_t, RegisterSets>> AtBlockEnd;
};

} // namespace sysweir

#endif
