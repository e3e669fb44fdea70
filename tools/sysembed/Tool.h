// SPDX-License-Identifier: MIT
//
// Runs another program, and keeps what it says for an error message.

#ifndef SYSEMBED_TOOL_H
#define SYSEMBED_TOOL_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"
#include <string>

namespace sysembed {

struct ToolOutcome {
  bool HasFailed;
  /// Its output and its error output together.
  std::string Said;
};

/// Runs the program at \p Path with no input. \p Command begins with its name.
llvm::Expected<ToolOutcome> runTool(llvm::StringRef Path,
                                    llvm::ArrayRef<llvm::StringRef> Command);

} // namespace sysembed

#endif
