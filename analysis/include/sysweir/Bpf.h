// SPDX-License-Identifier: MIT
//
// Seccomp-BPF programs: making one from a set, and reading anybody's.

#ifndef SYSWEIR_BPF_H
#define SYSWEIR_BPF_H

#include "sysweir/Image.h"
#include "sysweir/Powers.h"
#include <linux/filter.h>
#include <linux/seccomp.h>

namespace sysweir {

using BpfProgram = std::vector<sock_filter>;

enum class Search : uint8_t { Tree, Linear };

struct BpfOptions {
  /// The SECCOMP_RET_* value for what is not allowed, and for every other ABI.
  uint32_t Otherwise;
  Search How = Search::Tree;
  /// These fail, whatever else would become of them.
  llvm::ArrayRef<Grant> Denied;
  /// Its results may name the argument at fault, which seccomp would misread.
  bool IsExecFilter = false;
  /// Another filter judges the numbers.
  bool HasOnlyRules = false;
};
llvm::Expected<BpfProgram> compileBpf(const AllowedCalls &Allowed,
                                      const BpfOptions &Options);
/// An exec filter that allows all else of this ABI.
llvm::Expected<BpfProgram> compileDenial(Arch A, llvm::ArrayRef<Grant> Denied);

/// Fails on what seccomp() would refuse.
llvm::Expected<BpfProgram> decodeBpf(Bytes Instructions);

/// The SECCOMP_RET_* actions that a valid program can choose for a call, over
/// all arguments of which one meets \p Known. It errs towards more.
std::set<uint32_t> possibleActions(const BpfProgram &Program, Arch A,
                                   uint32_t Number, unsigned Argument = 0,
                                   Rule Known = {});

} // namespace sysweir

#endif
