// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_LIB_FORMATS_RECORDS_H
#define SYSWEIR_LIB_FORMATS_RECORDS_H

#include "sysweir/Image.h"
#include "llvm/Support/Alignment.h"

namespace sysweir {

/// The upper half is the kernel's, and hash tables keep values there for
/// themselves.
inline bool isUserAddress(uint64_t Address) { return Address <= INT64_MAX; }

/// As many as fit, or none if they would not be aligned.
template <typename T> llvm::ArrayRef<T> arrayIn(Bytes Data) {
  if (!isAddrAligned(llvm::Align::Of<T>(), Data.data()))
    return {};
  return {reinterpret_cast<const T *>(Data.data()), Data.size() / sizeof(T)};
}

} // namespace sysweir

#endif
