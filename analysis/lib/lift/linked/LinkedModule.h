// SPDX-License-Identifier: MIT
//
// The front end with the compiler's and the linker's facts.

#ifndef SYSWEIR_LIB_LIFT_LINKED_LINKEDMODULE_H
#define SYSWEIR_LIB_LIFT_LINKED_LINKEDMODULE_H

#include "lift/LiftedModule.h"

namespace sysweir {

/// What the live code has turned out to do, which changes how all is lifted.
struct Habits {
  bool SwitchesStacks = false;
  /// A signal handler steps over instructions, or changes other registers.
  bool HandlersStep = false, HandlersEdit = false;
};

class LinkedModule final : public LiftedModule {
public:
  const Habits &habits() const { return Known; }
  /// Forgets every routine.
  void assume(Habits Found);
  Instruction decode(uint64_t Address, AddressHints *Found) const override;
  /// Sorted: the addresses that the program refers to inside \p Code.
  llvm::ArrayRef<uint64_t> targetsIn(Range Code);

  /// By entry, the callee-saved registers that a routine does not save.
  llvm::DenseMap<uint64_t, uint64_t> Unsaved;

private:
  Routine &find(uint64_t Address) override;
  std::unique_ptr<Sweeper> makeSweeper(Routine &Out, Bounds Within) override;
  std::unique_ptr<Function> makeFunction(const Routine &Body,
                                         const SideEntries &) override;

  Habits Known;
  std::optional<std::vector<uint64_t>> Targets;
};

} // namespace sysweir

#endif
