// SPDX-License-Identifier: MIT

#ifndef SYSEMBED_COMMANDS_H
#define SYSEMBED_COMMANDS_H

#include "Options.h"

namespace sysembed {

/// The exit status.
enum class Answer : uint8_t { Done = 0, Negative = 1 };
inline constexpr int ErrorStatus = 2;

llvm::Expected<Answer> extract(const Arguments &Args);
llvm::Expected<Answer> embed(const Arguments &Args);
llvm::Expected<Answer> inject(const Arguments &Args);
llvm::Expected<Answer> exportPolicy(const Arguments &Args);
llvm::Expected<Answer> refresh(const Arguments &Args);
llvm::Expected<Answer> diff(const Arguments &Args);
llvm::Expected<Answer> sign(const Arguments &Args);
llvm::Expected<Answer> inspect(const Arguments &Args);
llvm::Expected<Answer> why(const Arguments &Args);
llvm::Expected<Answer> explain(const Arguments &Args);

inline void warn(const llvm::Twine &Message) {
  llvm::errs() << "sysembed: warning: " << Message << '\n';
}

} // namespace sysembed

#endif
