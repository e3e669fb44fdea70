// SPDX-License-Identifier: MIT
//
// What is known of system calls.

#ifndef SYSWEIR_LIB_RUNTIME_KERNEL_H
#define SYSWEIR_LIB_RUNTIME_KERNEL_H

#include "llvm/ADT/StringRef.h"

namespace sysweir::kernel {

// What they do with the addresses that they are given. One that is in neither
// list may keep them, and hand them back at any time.

/// They read or write numbers of their own there: no pointer gets in or out.
inline constexpr llvm::StringLiteral UseNumbers =
    "clock_getres clock_gettime clock_nanosleep fstat fstatfs futex getrandom "
    "getrusage gettimeofday lstat nanosleep newfstatat pipe pipe2 poll ppoll "
    "rt_sigpending rt_sigprocmask rt_sigsuspend sched_getaffinity select "
    "socketpair stat statfs statx sysinfo times uname wait4";
/// They carry bytes from there on, which may be pointers and may come back.
inline constexpr llvm::StringLiteral CarryBytes =
    "accept accept4 bind connect epoll_ctl epoll_pwait epoll_wait getpeername "
    "getsockname pread64 pwrite64 read recvfrom write";

/// Those that exploits use, by Ghavamnia et al., "Temporal System Call
/// Specialization for Attack Surface Reduction" (USENIX Security 2020).
inline constexpr llvm::StringLiteral Critical =
    "accept accept4 bind chmod clone connect execve execveat fork listen "
    "mprotect ptrace recvfrom setgid setreuid setuid socket";
/// A thread may wait in these for more work.
inline constexpr llvm::StringLiteral Waiting =
    "accept accept4 clock_nanosleep epoll_pwait epoll_pwait2 epoll_wait "
    "io_uring_enter msgrcv nanosleep pause poll ppoll pselect6 read readv "
    "recvfrom recvmmsg recvmsg rt_sigsuspend rt_sigtimedwait select";

} // namespace sysweir::kernel

#endif
