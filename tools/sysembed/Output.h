// SPDX-License-Identifier: MIT

#ifndef SYSEMBED_OUTPUT_H
#define SYSEMBED_OUTPUT_H

#include "sysweir/Image.h"

namespace sysembed {

/// Writes a changed copy of \p Original, with its mode, owner and attributes
/// but for signatures. \p Path is replaced at once or not at all.
llvm::Error writeLike(llvm::StringRef Original, llvm::StringRef Path,
                      sysweir::Bytes Contents);

/// In the same way, a new file. Without a path, to the standard output.
llvm::Error writeText(llvm::StringRef Path, llvm::StringRef Text);

} // namespace sysembed

#endif
