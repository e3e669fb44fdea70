// SPDX-License-Identifier: MIT

#include "sysweir/Powers.h"
#include "sysweir/Errors.h"
#include <fcntl.h>
#include <linux/personality.h>
#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>

using namespace llvm;

namespace sysweir {
namespace {

struct Row {
  StringLiteral Power, Calls;
  /// If there are any bits, one of them must be set in that argument.
  unsigned Argument = 0;
  uint64_t Bits = 0;
};

/// These have the same values on both architectures.
constexpr uint64_t Writing = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;
constexpr uint64_t Namespaces = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS |
                                CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID |
                                CLONE_NEWNET;

constexpr Row Table[] = {
    {"exec", "execve execveat"},
    {"make-code", "mmap mprotect pkey_mprotect", 2, PROT_EXEC},
    {"make-code", "shmat", 2, SHM_EXEC},
    {"make-code", "personality", 0, READ_IMPLIES_EXEC},
    {"make-code", "uselib"},
    {"write-files", "open", 1, Writing},
    {"write-files", "openat open_by_handle_at", 2, Writing},
    {"write-files",
     "openat2 creat truncate mkdir mkdirat mknod mknodat link linkat symlink "
     "symlinkat rename renameat renameat2 rmdir unlink unlinkat chmod fchmod "
     "fchmodat fchmodat2 chown fchown fchownat lchown utime utimes futimesat "
     "utimensat setxattr fsetxattr lsetxattr setxattrat removexattr "
     "fremovexattr lremovexattr removexattrat file_setattr"},
    // Not bind, which a resolver makes too.
    {"listen", "listen accept accept4"},
    {"connect", "connect"},
    {"connect", "sendmsg", 2, MSG_FASTOPEN},
    {"connect", "sendto sendmmsg", 3, MSG_FASTOPEN},
    {"change-identity", "setuid setreuid setresuid setfsuid setgid setregid "
                        "setresgid setfsgid setgroups capset"},
    {"namespaces", "clone", 0, Namespaces},
    // For clone that bit is part of a signal's number.
    {"namespaces", "unshare", 0, Namespaces | CLONE_NEWTIME},
    {"namespaces", "clone3 setns"},
    {"trace", "ptrace process_vm_readv process_vm_writev pidfd_getfd"},
    {"kernel",
     "bpf init_module finit_module delete_module kexec_load kexec_file_load "
     "mount umount2 pivot_root fsopen fsconfig fsmount fspick move_mount "
     "open_tree open_tree_attr mount_setattr add_key request_key keyctl "
     "io_uring_setup io_uring_enter io_uring_register perf_event_open "
     "userfaultfd"},
    // A ring does these without system calls.
    {"write-files", "io_uring_setup"},
    {"listen", "io_uring_setup"},
    {"connect", "io_uring_setup"},
};

constexpr StringLiteral CannotFail =
    "exit exit_group rt_sigreturn restart_syscall";
/// Besides those of change-identity.
constexpr StringLiteral GiveUpPrivilege =
    "chroot prctl seccomp landlock_restrict_self";

constexpr StringLiteral Families[] = {
    "AF_UNSPEC",    "AF_UNIX",       "AF_INET",    "AF_AX25",    "AF_IPX",
    "AF_APPLETALK", "AF_NETROM",     "AF_BRIDGE",  "AF_ATMPVC",  "AF_X25",
    "AF_INET6",     "AF_ROSE",       "AF_DECnet",  "AF_NETBEUI", "AF_SECURITY",
    "AF_KEY",       "AF_NETLINK",    "AF_PACKET",  "AF_ASH",     "AF_ECONET",
    "AF_ATMSVC",    "AF_RDS",        "AF_SNA",     "AF_IRDA",    "AF_PPPOX",
    "AF_WANPIPE",   "AF_LLC",        "AF_IB",      "AF_MPLS",    "AF_CAN",
    "AF_TIPC",      "AF_BLUETOOTH",  "AF_IUCV",    "AF_RXRPC",   "AF_ISDN",
    "AF_PHONET",    "AF_IEEE802154", "AF_CAIF",    "AF_ALG",     "AF_NFC",
    "AF_VSOCK",     "AF_KCM",        "AF_QIPCRTR", "AF_SMC",     "AF_XDP",
    "AF_MCTP"};
static_assert(std::size(Families) == AF_MCTP + 1);

bool isAmong(StringRef Names, StringRef Name) {
  return is_contained(split(Names, ' '), Name);
}

} // namespace

std::vector<Grant> allGrants(Arch A, bool LoadsLibraries) {
  std::vector<Grant> Grants;
  for (const Row &R : Table) {
    for (StringRef Name : split(R.Calls, ' ')) {
      std::optional<uint32_t> Number = syscallNumber(A, Name);
      // What a loader maps is never writable too.
      uint64_t Also = LoadsLibraries && Name == "mmap" ? PROT_WRITE : 0;
      if (Number && !R.Bits)
        Grants.push_back({R.Power, *Number});
      for (uint64_t Bits = Number ? R.Bits : 0; Bits; Bits &= Bits - 1) {
        uint64_t Set = (Bits & -Bits) | Also;
        Grants.push_back({R.Power, *Number, R.Argument, {Set, Set}});
      }
    }
  }
  return Grants;
}

std::set<std::string> powersOf(const AllowedCalls &Calls) {
  std::set<std::string> Powers;
  for (const Grant &G : allGrants(Calls.Architecture, Calls.LoadsLibraries))
    if (Calls.allows(G.Number, G.Argument, G.When))
      Powers.insert(G.Power.str());
  return Powers;
}

ArrayRef<StringLiteral> allSocketFamilies() { return Families; }

std::optional<std::set<std::string>> socketFamilies(const AllowedCalls &Calls) {
  uint32_t Socket = *syscallNumber(Calls.Architecture, "socket");
  if (Calls.Syscalls.count(
          *syscallNumber(Calls.Architecture, "io_uring_setup")) ||
      (Calls.Syscalls.count(Socket) && !Calls.rulesFor(Socket, 0)))
    return std::nullopt;
  std::set<std::string> Names;
  for (auto [Number, Name] : enumerate(Families))
    if (Calls.allows(Socket, 0, {UINT32_MAX, Number}))
      Names.insert(Name.str());
  return Names;
}

bool hasFallback(Arch A, uint32_t Number) {
  return isAmong("clone3 openat2", syscallName(A, Number));
}

std::vector<Selector> filteredSelectors(Arch A) {
  return {{*syscallNumber(A, "socket"), 0}, {*syscallNumber(A, "ioctl"), 1}};
}

bool isSelector(Arch A, uint32_t Number, unsigned Argument) {
  static constexpr StringLiteral ByArgument[] = {
      "socket clone unshare prctl personality",
      "socket ioctl fcntl setsockopt getsockopt open",
      "socket setsockopt getsockopt openat mmap mprotect"};
  return Argument < std::size(ByArgument) &&
         isAmong(ByArgument[Argument], syscallName(A, Number));
}

AllowedCalls coarsen(const AllowedCalls &Exact) {
  AllowedCalls Coarse = Exact;
  Coarse.Arguments.clear();
  for (auto [Number, Argument] : filteredSelectors(Exact.Architecture))
    if (const Rules *Own = Exact.rulesFor(Number, Argument))
      Coarse.restrict(Number, Argument, *Own);
  for (bool Loads : {Exact.LoadsLibraries, true})
    for (const Grant &G : allGrants(Exact.Architecture, Loads))
      if (!Exact.allows(G.Number, G.Argument, G.When))
        Coarse.remove(G.Number, G.Argument, G.When);
  return Coarse;
}

Expected<std::vector<Grant>> parseGrants(Arch A, bool LoadsLibraries,
                                         StringRef Name) {
  std::string Power = Name.trim().lower();
  std::replace(Power.begin(), Power.end(), '_', '-');
  std::vector<Grant> Grants = allGrants(A, LoadsLibraries);
  std::set<StringRef> Powers;
  for (const Grant &G : Grants)
    Powers.insert(G.Power);
  erase_if(Grants, [&](const Grant &G) { return G.Power != Power; });
  if (!Grants.empty())
    return Grants;
  for (auto [Family, Known] : enumerate(Families))
    if (Name.trim().equals_insensitive(Known))
      return std::vector<Grant>{
          {Known, *syscallNumber(A, "socket"), 0, {UINT32_MAX, Family}},
          {Known, *syscallNumber(A, "io_uring_setup")}};
  if (Name.trim().starts_with_insensitive("AF_"))
    return failure("there is no socket family '" + printable(Name) + "'");
  Expected<uint32_t> Number = parseSyscall(A, Name);
  if (!Number)
    return failure(toString(Number.takeError()) + ", and the powers are " +
                   join(Powers, ", "));
  return std::vector<Grant>{{"", *Number}};
}

Expected<std::vector<Grant>> parseDenial(Arch A, bool LoadsLibraries,
                                         ArrayRef<StringRef> Lists) {
  std::vector<Grant> Denied;
  for (StringRef List : Lists) {
    for (StringRef Name : split(List, ',')) {
      if (Name.trim().empty())
        return failure("cannot deny '" + printable(List) +
                       "': a name is missing");
      Expected<std::vector<Grant>> Grants =
          parseGrants(A, LoadsLibraries, Name);
      if (!Grants)
        return Grants.takeError();
      append_range(Denied, *Grants);
    }
  }
  for (const Grant &G : Denied) {
    std::string Call = syscallName(A, G.Number);
    if (isAmong(CannotFail, Call))
      return failure("cannot deny " + Call + ": no program expects it to fail");
    if (isAmong(GiveUpPrivilege, Call) || any_of(Table, [&](const Row &R) {
          return R.Power == "change-identity" && isAmong(R.Calls, Call);
        }))
      return failure("cannot deny " + (G.Power.empty() ? Call : G.Power.str()) +
                     ": a program gives up privilege that way, and may go on "
                     "with it if that fails");
  }
  return Denied;
}

void withhold(AllowedCalls &Calls, const Grant &G) {
  // All values but one would be a rule for each of its bits.
  Rules Known;
  for (uint64_t Family = 0; Family < std::size(Families); ++Family)
    Known.push_back({UINT32_MAX, Family});
  if (G.isFamily())
    Calls.restrict(G.Number, G.Argument, Known);
  if (G.When.Mask || hasFallback(Calls.Architecture, G.Number))
    Calls.remove(G.Number, G.Argument, G.When);
  else
    Calls.remove(G.Number);
}

} // namespace sysweir
