// SPDX-License-Identifier: MIT
//
// Cuts a routine into blocks, and joins those by edges.

#ifndef SYSWEIR_LIB_LIFT_CFGBUILDER_H
#define SYSWEIR_LIB_LIFT_CFGBUILDER_H

#include "lift/LiftedModule.h"

namespace sysweir {

class CfgBuilder {
public:
  /// Gives \p F its statements.
  CfgBuilder(const LiftedModule &File, Function &F);

  /// Again whenever more is known. Blocks also begin at \p Labels, and with
  /// \p CutsAll at every instruction.
  void cut(std::set<uint64_t> Labels, bool CutsAll = false);
  /// A block that nothing is seen to reach may be entered in any state.
  void labelOrphans();
  /// Only for a compiler that throws from calls alone, and for whole blocks.
  void connectPads();

private:
  void connect(uint32_t Number);
  void goTo(uint32_t Number, uint64_t From, uint64_t To);
  bool restartsAfterGrowing(const Statement &Jump) const;

  const LiftedModule &File;
  Function &F;
  const Routine &Body;
  std::map<uint64_t, uint32_t> Starts;
};

} // namespace sysweir

#endif
