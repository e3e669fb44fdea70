// SPDX-License-Identifier: MIT
//
// The front end without facts.

#ifndef SYSWEIR_LIB_LIFT_STOCK_STOCKMODULE_H
#define SYSWEIR_LIB_LIFT_STOCK_STOCKMODULE_H

#include "lift/LiftedModule.h"

namespace sysweir {

class StockModule final : public LiftedModule {
public:
  /// All that may be code in a part of a stretch that no table describes.
  const Routine &windowAt(uint64_t Address);

private:
  Routine &find(uint64_t Address) override;
  std::unique_ptr<Sweeper> makeSweeper(Routine &Out, Bounds Within) override;
  std::unique_ptr<Function> makeFunction(const Routine &Body,
                                         const SideEntries &Entries) override;
  void findCallTargets();
  Range extentOfUndescribed(uint64_t Address);

  RoutineMap Windows;
  std::optional<std::vector<uint64_t>> CallTargets;
};

} // namespace sysweir

#endif
