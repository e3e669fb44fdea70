// SPDX-License-Identifier: MIT
//
// A violation, as dmesg, the journal or the audit log has it.

#ifndef SYSEMBED_LOGLINE_H
#define SYSEMBED_LOGLINE_H

#include "sysweir/Syscalls.h"

namespace sysembed {

/// All but the paths are fit to print.
struct Violation {
  std::string Layer, Syscall, Previous, BuildId;
  uint64_t Site = 0, PreviousSite = 0;
  /// The names of the libraries that those are in, if any.
  std::string Library, PreviousLibrary;
  /// For the set layer, whose site may be in a library. Source is "seccomp" in
  /// a stock kernel's line, which has neither a site nor a build ID.
  std::string Source, SiteFile, Program;
  /// For the cfi layer: where the kernel saw it.
  std::string Check;
  /// The one that is at fault, if any, and what it was.
  std::optional<unsigned> Argument;
  uint64_t Value = 0;
  /// Words of the stack that point into the program's code, from the top.
  std::vector<uint64_t> Stack;
};

/// Calls have the names of \p A.
std::optional<Violation> parseViolation(llvm::StringRef Line, sysweir::Arch A);

} // namespace sysembed

#endif
