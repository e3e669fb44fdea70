// SPDX-License-Identifier: MIT

#ifndef SYSEMBED_FILTERSECTIONS_H
#define SYSEMBED_FILTERSECTIONS_H

#include "Input.h"

namespace sysembed {

struct RewrittenFile {
  std::vector<uint8_t> Contents;
  /// The old file ended in bytes that no header accounts for.
  bool HadTrailingData;
};

/// A copy of \p File, with these sections in place of any that it has.
/// Empty \p Notes are left out.
llvm::Expected<RewrittenFile> withFilterSections(const Input &File,
                                                 sysweir::Bytes Filter,
                                                 sysweir::Bytes Notes);

/// The same with a section that runs first, in a segment of its own. This fills
/// in the entry point in its header.
llvm::Expected<RewrittenFile> withInjectedSection(const Input &File,
                                                  sysweir::Bytes Section,
                                                  sysweir::Bytes Notes);

} // namespace sysembed

#endif
