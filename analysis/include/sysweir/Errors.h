// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_ERRORS_H
#define SYSWEIR_ERRORS_H

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Error.h"

namespace sysweir {

inline llvm::Error failure(const llvm::Twine &Message) {
  return llvm::createStringError(llvm::inconvertibleErrorCode(), Message);
}

inline std::string hex(uint64_t Value) {
  return "0x" + llvm::utohexstr(Value, /*LowerCase=*/true);
}

} // namespace sysweir

#endif
