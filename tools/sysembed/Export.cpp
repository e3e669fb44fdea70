// SPDX-License-Identifier: MIT
//
// sysembed export. Nothing from the program goes into the output but the name
// of a Kubernetes resource, which is reduced to what that allows.

#include "Alternatives.h"
#include "ContainerProfile.h"
#include "Output.h"
#include "Policies.h"
#include "Stub.h"
#include "Summary.h"
#include "Union.h"
#include "sysweir/Errors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {
namespace {

/// What runc and crun call between installing a profile and the exec. runc's Go
/// runtime may also schedule, take a signal or grow the heap in that time.
constexpr StringLiteral RuntimeCalls[] = {
    "close",  "close_range", "epoll_ctl",    "fcntl",        "fstatfs",
    "futex",  "getdents64",  "getpid",       "madvise",      "mmap",
    "openat", "openat2",     "rt_sigaction", "rt_sigreturn", "sched_yield",
    "statx",  "write",       "fstat",        "tgkill"};
/// Without no_new_privs each tool must install the filter while it is
/// privileged, and so before it sets the process up.
constexpr StringLiteral DroppingCalls[] = {
    "capget", "capset", "prctl", "setgroups", "setresgid", "setresuid"};
constexpr StringLiteral RuntimeSetupCalls[] = {
    "chdir",          "faccessat2", "fchown",   "getcwd",
    "getppid",        "newfstatat", "pselect6", "read",
    "rt_sigprocmask", "setgid",     "setuid"};
/// What systemd calls between installing a filter and the exec, or if that
/// fails.
constexpr StringLiteral SystemdCalls[] = {
    "brk",   "clock_gettime", "exit",         "exit_group",
    "futex", "getpid",        "getrandom",    "gettid",
    "mmap",  "munmap",        "rt_sigreturn", "write"};

/// libseccomp 2.5 does not know it by name.
bool isRecent(const Syscall &S) {
  constexpr uint32_t Statmount = 457;
  return S.Number >= Statmount || S.Name == "uretprobe" || S.Name == "uprobe";
}

/// A drop-in's list of allowed calls would add to the unit's own, and an empty
/// one would discard that. A list of denied calls can only take away. An older
/// systemd warns of each name that it does not know, so those stay a comment.
std::string asSystemd(Arch A, Names Calls, StringRef Action) {
  if (Action == "log")
    return "[Service]\nSystemCallLog=\nSystemCallLog=~" + join(Calls, " ") +
           "\n";
  for (StringRef Own : SystemdCalls)
    Calls.insert(Own.str());
  Names Denied, Recent;
  for (const Syscall &S : allSyscalls(A))
    if (!Calls.count(S.Name.str()) && S.Name != "syscall_sequence")
      (isRecent(S) ? Recent : Denied).insert(S.Name.str());

  std::string Text = "[Service]\nSystemCallArchitectures=\n"
                     "SystemCallArchitectures=native\n";
  if (!Denied.empty())
    Text += "SystemCallFilter=~" + join(Denied, " ") + "\n";
  if (!Recent.empty())
    Text += "# Where libseccomp is newer than 2.5, add:\n#SystemCallFilter=~" +
            join(Recent, " ") + "\n";
  return Text +
         "SystemCallErrorNumber=" + (Action == "errno" ? "ENOSYS\n" : "\n");
}

std::string asMinijail(const Names &Calls) {
  std::string Text;
  for (const std::string &Call : Calls)
    Text += Call + ": 1\n";
  return Text;
}

void warnOfRecentCalls(const SetPolicy &Set) {
  Names Recent;
  for (const Syscall &S : allSyscalls(Set.Architecture))
    if (Set.Syscalls.count(S.Number) && isRecent(S))
      Recent.insert(S.Name.str());
  if (!Recent.empty())
    warn("a tool that does not know these by name will refuse them: " +
         abridged(Recent));
}

Expected<SetPolicy> readOperand(Policies &Source, StringRef Named,
                                std::optional<Arch> A) {
  if (isPolicyFile(Named))
    return Source.read(Named, A);
  std::unique_ptr<Input> File;
  if (Error E = Source.open(Named).moveInto(File))
    return std::move(E);
  if (Arch Own = File->image().arch(); Own != A.value_or(Own))
    return fileError(Named, failure("a program for " + archName(Own) +
                                    ", not for " + archName(*A)));
  Expected<SetPolicy> Set = Source.ofProgram(Named, *File);
  // Its first instructions install its own filter, which does not cover them.
  if (Set && !File->image().injected().empty())
    addStubCalls(Set->Architecture, Set->Syscalls);
  return Set;
}

Expected<std::string> render(const SetPolicy &Set, const Arguments &Args) {
  StringRef Format = Args.value(OPT_format),
            Action = Args.has(OPT_action) ? Args.value(OPT_action) : "errno";
  if (Args.has(OPT_action) && Action != "kill" &&
      (Format == "minijail" || Format == "sysfilter"))
    return failure("a " + Format + " policy cannot say --action " + Action);
  if (Format == "sysfilter") {
    std::vector<int32_t> Numbers(Set.Syscalls.begin(), Set.Syscalls.end());
    return formatv("{0}\n", json::Value(Numbers)).str();
  }

  Names Calls = Set.names();
  for (const std::string &Call : Calls)
    if (!isAlpha(Call[0]) && Call[0] != '_')
      return failure("system call " + Call + " has no name, which " + Format +
                     " needs");
  warnOfRecentCalls(Set);
  auto Add = [&](ArrayRef<StringLiteral> More, bool IsNeeded = true) {
    for (StringRef Call : IsNeeded ? More : std::nullopt)
      Calls.insert(Call.str());
  };
  // Each of these tools installs the filter first, and then starts the program.
  // Unlike the patched kernel, seccomp does not excuse a restart.
  Add({"execve", "restart_syscall"});
  if (Format == "systemd")
    return asSystemd(Set.Architecture, Calls, Action);
  bool IsPrivileged = !Args.has(OPT_no_new_privileges);
  Add(DroppingCalls, IsPrivileged);
  if (Format == "minijail")
    return asMinijail(Calls);

  Add(RuntimeCalls);
  Add(RuntimeSetupCalls, IsPrivileged);
  ContainerProfile Profile(Set.Architecture, Calls, Action);
  if (Names Refused = Args.has(OPT_allow_privileged)
                          ? Names()
                          : Profile.keepWithinDefault();
      !Refused.empty())
    warn("these fail with EPERM, as under the default profile that this one "
         "replaces; if the container is given the capabilities for them, give "
         "--allow-privileged: " +
         join(Refused, " "));
  if (Format == "oci")
    return Profile.asOci();
  return Profile.asKubernetes(Args.has(OPT_name) ? Args.value(OPT_name)
                              : Set.Program.empty()
                                  ? sys::path::stem(Args.Operands[0])
                                  : sys::path::filename(Set.Program));
}

} // namespace

Expected<Answer> exportPolicy(const Arguments &Args) {
  std::unique_ptr<Policies> Source;
  if (Error E = Policies::create(Args).moveInto(Source))
    return std::move(E);
  std::optional<Arch> A = chosenArch(Args);
  std::vector<SetPolicy> Parts;
  for (StringRef Named : Args.Operands) {
    if (sys::fs::equivalent(Source->locate(Named), Args.value(OPT_o)))
      return failure("-o names " + printablePath(Named) +
                     ", which the export would replace");
    if (Error E = readOperand(*Source, Named, A).moveInto(Parts.emplace_back()))
      return std::move(E);
    A = Parts.back().Architecture;
  }
  SetPolicy Set = uniteWithChildren(Source->system(), Parts);
  if (Error E = requireComplete(Set, Args))
    return std::move(E);
  if (Args.value(OPT_format) != "sysfilter" &&
      !all_of(Parts, std::mem_fn(&SetPolicy::isOfStaticProgram)))
    addAlternatives(Set.Architecture, Set.Syscalls);
  Expected<std::string> Text = render(Set, Args);
  if (!Text)
    return Text.takeError();
  if (Error E = writeText(Args.value(OPT_o), *Text))
    return std::move(E);
  for (const std::string &Warning : Set.warnings())
    warn(Warning);
  return Answer::Done;
}

} // namespace sysembed
