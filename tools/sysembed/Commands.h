// SPDX-License-Identifier: MIT

#ifndef SYSEMBED_COMMANDS_H
#define SYSEMBED_COMMANDS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace sysembed {

/// The exit status. An error is status 2.
enum class Answer : uint8_t { Done = 0, Negative = 1 };

struct Arguments {
  std::vector<llvm::StringRef> Operands;
  std::vector<llvm::StringRef> Flags;
};

llvm::Expected<Answer> inspect(const Arguments &Args);
llvm::Expected<Answer> why(const Arguments &Args);
llvm::Expected<Answer> explain(const Arguments &Args);

} // namespace sysembed

#endif
