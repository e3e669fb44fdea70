// SPDX-License-Identifier: MIT
//
// A seccomp filter outlives the libc that it was made for, and libc changes the
// call behind a function: glibc's fstat() made fstat, then from 2.33
// newfstatat, and from 2.39 fstat again.

#include "Alternatives.h"
#include "sysweir/Powers.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

/// The calls of one row do the same job. A release of glibc has moved to those
/// with a star.
static constexpr StringLiteral Interchangeable[] = {
    "fstat* lstat newfstatat* stat statx*",
    "open openat*",
    "access faccessat faccessat2*",
    "readlink readlinkat",
    "getdents getdents64*",
    "mkdir mkdirat",
    "mknod mknodat*",
    "link linkat",
    "symlink symlinkat",
    "rename renameat renameat2",
    "unlink unlinkat",
    "rmdir unlinkat",
    "chmod fchmodat fchmodat2*",
    "chown fchownat lchown",
    "futimesat utime utimensat* utimes",
    "preadv preadv2",
    "pwritev pwritev2",
    "dup2 dup3",
    "pipe pipe2*",
    "accept accept4",
    "eventfd eventfd2",
    "signalfd signalfd4",
    "inotify_init inotify_init1",
    "epoll_create epoll_create1",
    "epoll_pwait epoll_pwait2 epoll_wait",
    "poll ppoll",
    "pselect6* select",
    "clock_nanosleep* nanosleep",
    "alarm setitimer",
    "getrlimit prlimit64*",
    "prlimit64* setrlimit",
    "mlock mlock2",
    "clone clone3*",
    "wait4* waitid",
    "tgkill tkill",
};

/// glibc 2.42 went from TCGETS, TCSETS, TCSETSW and TCSETSF to their termios2.
static constexpr std::pair<uint32_t, uint32_t> Requests[] = {
    {0x5401, 0x802c542a},
    {0x5402, 0x402c542b},
    {0x5403, 0x402c542c},
    {0x5404, 0x402c542d}};

/// If one of them in \p Own gives a power then all may, and else none.
static void addRow(const AllowedCalls &Own, const SyscallSet &Members,
                   AllowedCalls &Calls) {
  std::vector<Grant> Grants = allGrants(Own.Architecture, Own.LoadsLibraries);
  erase_if(Grants, [&](const Grant &G) { return !Members.count(G.Number); });
  bool HasPower = any_of(Grants, [&](const Grant &G) {
    return Own.allows(G.Number, G.Argument, G.When);
  });
  for (uint32_t Number : Members)
    if (!Own.Syscalls.count(Number))
      Calls.add(Number);
  for (const Grant &G : Grants)
    if (!HasPower)
      withhold(Calls, G);
    else if (any_of(Members, [&](uint32_t Other) {
               return Other != G.Number && Own.Syscalls.count(Other);
             }))
      Calls.Arguments.erase(G.Number);
}

void addAlternatives(AllowedCalls &Calls, Alternatives Which) {
  // One row must not lead on to the next.
  const AllowedCalls Own = Calls;
  for (StringRef Row : Interchangeable) {
    SyscallSet Members;
    for (StringRef Name : split(Row, ' ')) {
      bool IsWanted = Name.consume_back("*") || Which == Alternatives::All;
      if (std::optional<uint32_t> Number =
              syscallNumber(Own.Architecture, Name);
          Number && (IsWanted || Own.Syscalls.count(*Number)))
        Members.insert(*Number);
    }
    if (any_of(Members, [&](uint32_t N) { return Own.Syscalls.count(N); }))
      addRow(Own, Members, Calls);
  }
  uint32_t Ioctl = *syscallNumber(Own.Architecture, "ioctl");
  for (auto [Old, New] : Requests)
    for (auto [Had, Other] : {std::pair(Old, New), {New, Old}})
      if (Own.rulesFor(Ioctl, 1) && Own.allows(Ioctl, 1, {UINT32_MAX, Had}))
        Calls.Arguments[Ioctl][1].push_back({UINT32_MAX, Other});
  if (Own.rulesFor(Ioctl, 1))
    Calls.Arguments[Ioctl][1] = simplify(Calls.Arguments[Ioctl][1]);
}

void addLoaderCalls(AllowedCalls &Calls) {
  if (Calls.LoadsLibraries)
    Calls.Arguments.erase(*syscallNumber(Calls.Architecture, "openat"));
}

} // namespace sysembed
