// SPDX-License-Identifier: MIT
//
// Seccomp-BPF programs: making one from a set, and reading anybody's.

#ifndef SYSWEIR_BPF_H
#define SYSWEIR_BPF_H

#include "sysweir/Image.h"
#include <linux/filter.h>
#include <linux/seccomp.h>

namespace sysweir {

using BpfProgram = std::vector<sock_filter>;

enum class Search : uint8_t { Tree, Linear };

/// A program that allows \p Allowed. Every other number, and every other ABI,
/// gets the SECCOMP_RET_* value \p Otherwise.
llvm::Expected<BpfProgram> compileBpf(Arch A, const SyscallSet &Allowed,
                                      uint32_t Otherwise,
                                      Search How = Search::Tree);

/// Fails on what seccomp() would refuse.
llvm::Expected<BpfProgram> decodeBpf(Bytes Instructions);

/// The SECCOMP_RET_* actions that a valid program can choose for a call, over
/// all arguments. It errs towards more.
std::set<uint32_t> possibleActions(const BpfProgram &Program, Arch A,
                                   uint32_t Number);

} // namespace sysweir

#endif
