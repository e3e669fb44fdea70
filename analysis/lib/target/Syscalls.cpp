// SPDX-License-Identifier: MIT

#include "sysweir/Syscalls.h"
#include "sysweir/Errors.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;

namespace sysweir {

#include "target/SyscallTables.inc"

StringRef archName(Arch A) { return A == Arch::X86_64 ? "x86_64" : "aarch64"; }

ArrayRef<Syscall> allSyscalls(Arch A) {
  if (A == Arch::X86_64)
    return X86Syscalls;
  return AArch64Syscalls;
}

static const Syscall *findSyscall(Arch A, uint32_t Number) {
  ArrayRef<Syscall> Table = allSyscalls(A);
  const Syscall *Found = partition_point(
      Table, [&](const Syscall &S) { return S.Number < Number; });
  return Found != Table.end() && Found->Number == Number ? Found : nullptr;
}

uint64_t argumentMask(Arch A, uint32_t Number, unsigned Argument) {
  const Syscall *Found = findSyscall(A, Number);
  StringRef Width = Found ? Found->Widths.substr(Argument, 1) : "";
  return Width.empty() || Width == "-"
             ? 0
             : maskTrailingOnes<uint64_t>(8 * (Width[0] - '0'));
}

std::string syscallName(Arch A, uint32_t Number) {
  const Syscall *Found = findSyscall(A, Number);
  return Found ? Found->Name.str()
               : std::to_string(static_cast<int32_t>(Number));
}

std::optional<uint32_t> syscallNumber(Arch A, StringRef Name) {
  int32_t Number = 0;
  if (!Name.getAsInteger(10, Number))
    return Number;
  for (const Syscall &S : allSyscalls(A))
    if (S.Name.equals_insensitive(Name))
      return S.Number;
  return std::nullopt;
}

static StringRef nearestSyscallName(Arch A, StringRef Name) {
  return min_element(allSyscalls(A),
                     [&](const Syscall &L, const Syscall &R) {
                       return L.Name.edit_distance_insensitive(Name) <
                              R.Name.edit_distance_insensitive(Name);
                     })
      ->Name;
}

Expected<uint32_t> parseSyscall(Arch A, StringRef Name) {
  constexpr size_t LongestShown = 64;
  if (std::optional<uint32_t> Number = syscallNumber(A, Name.trim()))
    return *Number;
  Name = Name.trim().take_front(LongestShown);
  return failure(archName(A) + " has no system call '" + printable(Name) +
                 "'; the nearest is '" + nearestSyscallName(A, Name) + "'");
}

} // namespace sysweir
