// SPDX-License-Identifier: MIT
//
// What is known of Go's compiler and runtime.

#ifndef SYSWEIR_LIB_RUNTIME_GO_H
#define SYSWEIR_LIB_RUNTIME_GO_H

#include "target/Target.h"

namespace sysweir::go {

/// How the names start of what a function calls to grow its stack.
inline constexpr llvm::StringLiteral GrowsStack = "runtime.morestack";
/// Makes the call that another thread has just made.
inline constexpr llvm::StringLiteral RepeatsSyscall =
    "runtime.runPerThreadSyscall";

/// Go saves no register but the frame pointer and the goroutine, and on AArch64
/// keeps a word free below the arguments.
inline CallingConvention convention(CallingConvention ABI, Arch A) {
  constexpr Reg R14 = 14, X28 = 28;
  ABI.CalleeSaved =
      regBit(ABI.FramePointer) | regBit(A == Arch::X86_64 ? R14 : X28);
  ABI.StackedArgumentOffset = A == Arch::X86_64 ? 0 : 8;
  return ABI;
}

/// Go's library keeps the number of fcntl in a variable, which it changes on
/// 32-bit machines only.
inline bool keepsFcntlInVariable(llvm::StringRef Function) {
  return Function.starts_with("syscall.") ||
         Function.starts_with("internal/") ||
         Function.contains("golang.org/x/sys/unix.");
}

/// As "path/package.Type.Method". A type's arguments may hold paths too.
inline bool mayBeMethod(llvm::StringRef Name) {
  Name.consume_back(".abi0");
  return Name.contains('[') || Name.substr(Name.rfind('/') + 1).count('.') > 1;
}

} // namespace sysweir::go

#endif
