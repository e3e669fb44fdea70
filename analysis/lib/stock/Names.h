// SPDX-License-Identifier: MIT
//
// The names that a program hands to libc: of libraries, symbols and programs.

#ifndef SYSWEIR_LIB_STOCK_NAMES_H
#define SYSWEIR_LIB_STOCK_NAMES_H

#include "Origins.h"

namespace sysweir {

/// A function of libc, and which of its arguments names something.
struct NameTaker {
  llvm::StringLiteral Function;
  std::optional<unsigned> Argument;
};

struct NameUse {
  llvm::StringRef Function;
  Origin By;
  /// Empty for a null pointer. None if it is known only at run time.
  std::optional<llvm::StringRef> Name;

  /// The call to the function itself.
  Spot call() const { return By.Through.size() > 1 ? By.Through[1] : By.Where; }
};

std::vector<NameUse> findNames(const CallGraph &Graph,
                               llvm::ArrayRef<NameTaker> Takers);

} // namespace sysweir

#endif
