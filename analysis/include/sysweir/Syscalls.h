// SPDX-License-Identifier: MIT
//
// The architectures, and their system calls by name and by number.

#ifndef SYSWEIR_SYSCALLS_H
#define SYSWEIR_SYSCALLS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"
#include <optional>
#include <set>
#include <string>

namespace sysweir {

enum class Arch : uint8_t { X86_64, AArch64 };

using SyscallSet = std::set<uint32_t>;

struct Syscall {
  uint32_t Number;
  llvm::StringLiteral Name;
  /// For each argument, the bytes that the kernel reads, or '-' for a pointer.
  llvm::StringLiteral Widths;
};

llvm::StringRef archName(Arch A);

/// The number selects the table of x86-64's other ABI.
inline bool isX32(Arch A, uint32_t Number) {
  return A == Arch::X86_64 && Number >> 30 == 1;
}

/// In ascending order of number.
llvm::ArrayRef<Syscall> allSyscalls(Arch A);

/// The bits that the kernel reads. Zero unless the call has such a scalar.
uint64_t argumentMask(Arch A, uint32_t Number, unsigned Argument);

/// A number without a name reads as the kernel logs it: in signed decimal.
std::string syscallName(Arch A, uint32_t Number);

/// The inverse of syscallName, in any letter case.
std::optional<uint32_t> syscallNumber(Arch A, llvm::StringRef Name);

/// The same for a name that a user gave: the error offers the nearest one.
llvm::Expected<uint32_t> parseSyscall(Arch A, llvm::StringRef Name);

} // namespace sysweir

#endif
