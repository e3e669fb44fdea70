// SPDX-License-Identifier: MIT
//
// The names that a program hands to libc: of libraries, symbols and programs.

#ifndef SYSWEIR_LIB_SOLVE_REACHABILITY_NAMES_H
#define SYSWEIR_LIB_SOLVE_REACHABILITY_NAMES_H

#include "runtime/Libc.h"
#include "solve/reachability/StockGraph.h"
#include "solve/values/ReachingDefs.h"

namespace sysweir {

struct NameUse {
  llvm::StringRef Function;
  ReachingDef By;
  /// Empty for a null pointer. None if it is known only at run time.
  std::optional<llvm::StringRef> Name;

  /// The call to the function itself.
  Location call() const {
    return By.Through.size() > 1 ? By.Through[1] : By.Where;
  }
};

std::vector<NameUse> findNames(const StockGraph &Graph,
                               llvm::ArrayRef<libc::NameTaker> Takers);

} // namespace sysweir

#endif
