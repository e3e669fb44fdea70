// SPDX-License-Identifier: MIT
//
// What system calls do with the addresses that they are given. One that is not
// listed may keep them, and hand them back at any time.

#ifndef SYSWEIR_LIB_RUNTIME_KERNEL_H
#define SYSWEIR_LIB_RUNTIME_KERNEL_H

#include "llvm/ADT/StringRef.h"

namespace sysweir::kernel {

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

} // namespace sysweir::kernel

#endif
