// SPDX-License-Identifier: MIT
//
// A set of system calls as JSON: what `inspect --json` prints, or a bare array.

#ifndef SYSEMBED_POLICYFILE_H
#define SYSEMBED_POLICYFILE_H

#include "sysweir/Image.h"

namespace sysembed {

inline constexpr int PolicyFileVersion = 1;

struct SetPolicy {
  sysweir::SyscallSet Syscalls;
  /// Why the program may need more, ready to print. Empty if it is complete.
  std::vector<std::string> Gaps;
};

/// "-" is the standard input. Errors name the file.
llvm::Expected<SetPolicy> readPolicyFile(llvm::StringRef Path, sysweir::Arch A);

/// The notes beside a filter: a policy file without its calls. Empty for none.
std::string encodeGaps(llvm::ArrayRef<std::string> Gaps);
llvm::Expected<std::vector<std::string>> decodeGaps(sysweir::Bytes Notes);

} // namespace sysembed

#endif
