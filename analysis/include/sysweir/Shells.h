// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_SHELLS_H
#define SYSWEIR_SHELLS_H

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Path.h"

namespace sysweir {

/// By its name: it reads the language of POSIX's sh.
inline bool isShell(llvm::StringRef Path) {
  return llvm::is_contained({"sh", "ash", "bash", "dash", "ksh", "mksh"},
                            llvm::sys::path::filename(Path));
}

} // namespace sysweir

#endif
