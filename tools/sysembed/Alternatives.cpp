// SPDX-License-Identifier: MIT
//
// A seccomp filter outlives the libc that it was made for, and libc changes the
// call behind a function: glibc's fstat() made fstat, then from 2.33
// newfstatat, and from 2.39 fstat again.

#include "Alternatives.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

/// The calls of one row do the same job.
static constexpr StringLiteral Interchangeable[] = {
    "fstat lstat newfstatat stat statx",
    "open openat",
    "access faccessat faccessat2",
    "readlink readlinkat",
    "getdents getdents64",
    "mkdir mkdirat",
    "mknod mknodat",
    "link linkat",
    "symlink symlinkat",
    "rename renameat renameat2",
    "unlink unlinkat",
    "rmdir unlinkat",
    "chmod fchmodat fchmodat2",
    "chown fchownat lchown",
    "futimesat utime utimensat utimes",
    "preadv preadv2",
    "pwritev pwritev2",
    "dup2 dup3",
    "pipe pipe2",
    "accept accept4",
    "eventfd eventfd2",
    "signalfd signalfd4",
    "inotify_init inotify_init1",
    "epoll_create epoll_create1",
    "epoll_pwait epoll_pwait2 epoll_wait",
    "poll ppoll",
    "pselect6 select",
    "clock_nanosleep nanosleep",
    "alarm setitimer",
    "getrlimit prlimit64",
    "prlimit64 setrlimit",
    "mlock mlock2",
    "clone clone3",
    "wait4 waitid",
    "tgkill tkill",
};

void addAlternatives(Arch A, SyscallSet &Syscalls) {
  // One row must not lead on to the next.
  const SyscallSet Own = Syscalls;
  for (StringRef Row : Interchangeable) {
    SyscallSet Members;
    for (StringRef Name : split(Row, ' '))
      if (std::optional<uint32_t> Number = syscallNumber(A, Name))
        Members.insert(*Number);
    if (any_of(Members, [&](uint32_t Number) { return Own.count(Number); }))
      Syscalls.insert(Members.begin(), Members.end());
  }
}

} // namespace sysembed
