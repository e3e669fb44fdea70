// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_LIB_FORMATS_SORTED_H
#define SYSWEIR_LIB_FORMATS_SORTED_H

#include "sysweir/Facts.h"
#include "llvm/ADT/STLExtras.h"

namespace sysweir {

/// The items, sorted by \p Key, whose key lies in \p Where.
template <typename T>
llvm::ArrayRef<T> itemsIn(const std::vector<T> &Items, Range Where,
                          uint64_t T::*Key) {
  llvm::ArrayRef<T> All = Items;
  const T *Begin = llvm::partition_point(
      All, [&](const T &I) { return I.*Key < Where.Begin; });
  const T *End = std::partition_point(
      Begin, All.end(), [&](const T &I) { return I.*Key < Where.End; });
  return {Begin, End};
}

} // namespace sysweir

#endif
