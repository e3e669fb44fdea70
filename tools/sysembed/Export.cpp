// SPDX-License-Identifier: MIT
//
// sysembed export. Nothing from the program goes into the output but the name
// of a Kubernetes resource, which is reduced to what that allows.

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
    "statx",  "write"};
/// Without no_new_privs each tool must install the filter while it is
/// privileged, and so before it sets the process up.
constexpr StringLiteral DroppingCalls[] = {
    "capget", "capset", "prctl", "setgroups", "setresgid", "setresuid"};
constexpr StringLiteral RuntimeSetupCalls[] = {
    "chdir",      "faccessat2", "fchown", "fstat",          "getcwd", "getppid",
    "newfstatat", "pselect6",   "read",   "rt_sigprocmask", "setgid", "setuid"};
/// statmount: the first that libseccomp 2.5 does not know by name.
constexpr uint32_t FirstRecentCall = 457;

StringRef ociArch(Arch A) {
  return A == Arch::X86_64 ? "SCMP_ARCH_X86_64" : "SCMP_ARCH_AARCH64";
}

StringRef ociAction(StringRef Action) {
  return Action == "kill"  ? "SCMP_ACT_KILL_PROCESS"
         : Action == "log" ? "SCMP_ACT_LOG"
                           : "SCMP_ACT_ERRNO";
}

std::string asOci(Arch A, const Names &Calls, StringRef Action) {
  json::Object Profile{
      {"defaultAction", ociAction(Action)},
      {"architectures", json::Array{ociArch(A)}},
      {"syscalls", json::Array{json::Object{{"names", json::Array(Calls)},
                                            {"action", "SCMP_ACT_ALLOW"}}}}};
  if (Action == "errno")
    Profile["defaultErrnoRet"] = ENOSYS;
  return formatv("{0:2}\n", json::Value(std::move(Profile)));
}

/// RFC 1123, as Kubernetes has it.
std::string resourceName(StringRef Wanted) {
  constexpr size_t Longest = 63;
  std::string Name = Wanted.take_front(Longest).lower();
  std::replace_if(
      Name.begin(), Name.end(), [](char C) { return !isAlnum(C); }, '-');
  Name = StringRef(Name).trim('-').str();
  return Name.empty() ? "sysweir" : Name;
}

/// The resource has no errno for its default action, which would be EPERM; so
/// the calls that it refuses are listed.
std::string asKubernetes(Arch A, const Names &Calls, StringRef Action,
                         StringRef Name) {
  std::string Text =
      formatv("apiVersion: security-profiles-operator.x-k8s.io/v1\n"
              "kind: SeccompProfile\nmetadata:\n  name: \"{0}\"\nspec:\n"
              "  defaultAction: {1}\n  architectures:\n    - {2}\n  syscalls:\n"
              "    - action: SCMP_ACT_ALLOW\n      names:\n",
              resourceName(Name), ociAction(Action), ociArch(A));
  for (const std::string &Call : Calls)
    Text += "        - " + Call + "\n";
  std::string Refused;
  for (const Syscall &S : allSyscalls(A))
    if (!Calls.count(S.Name.str()))
      Refused += "        - " + S.Name.str() + "\n";
  if (Action == "errno" && !Refused.empty())
    Text += formatv("    - action: SCMP_ACT_ERRNO\n      errnoRet: {0}\n"
                    "      names:\n{1}",
                    ENOSYS, Refused);
  return Text;
}

/// Assignments add to the unit's own, and its first says whether the list
/// allows or denies. An empty one starts afresh.
std::string asSystemd(const Names &Calls, StringRef Action) {
  std::string Text = "[Service]\n", List = join(Calls, " ");
  auto Replace = [&](StringRef Key, const Twine &Value) {
    Text += (Key + "=\n" + Key + "=" + Value + "\n").str();
  };
  if (Action == "log") {
    Replace("SystemCallLog", "~" + List);
    return Text;
  }
  Replace("SystemCallArchitectures", "native");
  Replace("SystemCallFilter", List);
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
  for (uint32_t Number : Set.Syscalls)
    if (std::string Name = syscallName(Set.Architecture, Number);
        Number >= FirstRecentCall || Name == "uretprobe")
      Recent.insert(Name);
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
    return createFileError(Named, failure("a program for " + archName(Own) +
                                          ", not for " + archName(*A)));
  Expected<SetPolicy> Set = Source.ofProgram(Named, *File);
  // Its first instructions install its own filter, which does not cover them.
  if (Set && !File->image().injected().empty())
    addStubCalls(Set->Architecture, Set->Syscalls);
  return Set;
}

Expected<std::string> render(const SetPolicy &Set, const Arguments &Args) {
  StringRef Format = Args.value("--format"),
            Action = Args.has("--action") ? Args.value("--action") : "errno";
  if (Args.has("--action") && Action != "kill" &&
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
    return asSystemd(Calls, Action);
  bool IsPrivileged = !Args.has("--no-new-privileges");
  Add(DroppingCalls, IsPrivileged);
  if (Format == "minijail")
    return asMinijail(Calls);

  Add(RuntimeCalls);
  Add(RuntimeSetupCalls, IsPrivileged);
  if (Format == "oci")
    return asOci(Set.Architecture, Calls, Action);
  return asKubernetes(Set.Architecture, Calls, Action,
                      Args.has("--name")    ? Args.value("--name")
                      : Set.Program.empty() ? sys::path::stem(Args.Operands[0])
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
    if (sys::fs::equivalent(Source->locate(Named), Args.value("-o")))
      return failure("-o names " + Named + ", which the export would replace");
    if (Error E = readOperand(*Source, Named, A).moveInto(Parts.emplace_back()))
      return std::move(E);
    A = Parts.back().Architecture;
  }
  SetPolicy Set = uniteWithChildren(Source->system(), Parts);
  if (Error E = requireComplete(Set, Args))
    return std::move(E);
  Expected<std::string> Text = render(Set, Args);
  if (!Text)
    return Text.takeError();
  if (Error E = writeText(Args.value("-o"), *Text))
    return std::move(E);
  for (const std::string &Warning : Set.warnings())
    warn(Warning);
  return Answer::Done;
}

} // namespace sysembed
