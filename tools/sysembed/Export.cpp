// SPDX-License-Identifier: MIT
//
// sysembed export. Nothing from the program goes into the output but the name
// of a Kubernetes resource, which is reduced to what that allows.

#include "Export.h"
#include "Alternatives.h"
#include "ContainerProfile.h"
#include "Denial.h"
#include "Family.h"
#include "Output.h"
#include "Summary.h"
#include "Union.h"
#include "sysweir/Errors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"
#include <sys/mman.h>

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

std::string asMinijail(const AllowedCalls &Calls, ArrayRef<Grant> Denied) {
  std::map<std::string, std::string> Lines;
  for (const Grant &G : Denied)
    Lines[syscallName(Calls.Architecture, G.Number)] =
        hasFallback(Calls.Architecture, G.Number) ? "return ENOSYS"
                                                  : "return EPERM";
  for (const std::string &Call : namesIn(Calls))
    Lines[Call] = "1";
  std::string Text;
  for (const auto &[Call, Verdict] : Lines)
    Text += formatv("{0}: {1}\n", Call, Verdict);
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

void add(AllowedCalls &Calls, ArrayRef<StringLiteral> More) {
  const ArgumentRules MapsData = {{2, {{PROT_EXEC, 0}}}};
  for (StringRef Name : More)
    Calls.add(syscallNumber(Calls.Architecture, Name),
              Name == "mmap" ? MapsData : ArgumentRules());
}

std::string asProfile(const SetPolicy &Set, AllowedCalls &Calls,
                      ArrayRef<Grant> Denied, StringRef Action,
                      const Arguments &Args) {
  add(Calls, RuntimeCalls);
  if (!Args.has(OPT_no_new_privileges))
    add(Calls, RuntimeSetupCalls);
  ContainerProfile Profile(Calls, Denied, Action);
  if (Names Refused = Args.has(OPT_allow_privileged)
                          ? Names()
                          : Profile.keepWithinDefault();
      !Refused.empty())
    warn("these fail with EPERM, as under the default profile that this one "
         "replaces; if the container is given the capabilities for them, give "
         "--allow-privileged: " +
         join(Refused, " "));
  Calls = Profile.allowed();
  if (Args.value(OPT_format) == "oci")
    return Profile.asOci();
  return Profile.asKubernetes(Args.has(OPT_name) ? Args.value(OPT_name)
                              : Set.Program.empty()
                                  ? sys::path::stem(Args.Operands[0])
                                  : sys::path::filename(Set.Program));
}

/// For prctl(PR_SET_DENIAL), which binds all of the programs.
Expected<Answer> exportDenial(Policies &Source, const Arguments &Args) {
  SetPolicy Bound;
  for (StringRef Named : Args.Operands) {
    std::unique_ptr<Input> File;
    if (Error E = Source.open(Named).moveInto(File))
      return std::move(E);
    Bound.Architecture = File->image().arch();
    Bound.LoadsLibraries |= File->image().hasLoader();
  }
  if (Error E = addDenied(Bound, Args))
    return std::move(E);
  if (Bound.Denied.empty())
    return failure("--format denial needs --deny or --socket-families");
  Expected<BpfProgram> Program =
      compileDenial(Bound.Architecture, cantFail(Bound.parseDenied()));
  if (!Program)
    return Program.takeError();
  if (Error E = writeText(Args.value(OPT_o),
                          {reinterpret_cast<const char *>(Program->data()),
                           Program->size() * sizeof(sock_filter)}))
    return std::move(E);
  return Answer::Done;
}

} // namespace

Expected<std::string> render(const SetPolicy &Set, AllowedCalls &Calls,
                             const Arguments &Args, DropIn Kind) {
  std::vector<Grant> Denied = cantFail(Set.parseDenied());
  StringRef Format = Args.value(OPT_format),
            Action = Args.has(OPT_action) ? Args.value(OPT_action) : "errno";
  bool HasOnlyNames = Format == "minijail" || Format == "sysfilter";
  if (Args.has(OPT_action) && Action != "kill" && HasOnlyNames)
    return failure("a " + Format + " policy cannot say --action " + Action);
  if (HasOnlyNames)
    Calls.Arguments.clear();
  if (Format == "sysfilter") {
    // It could only kill.
    Calls = {Set.Architecture, Set.Syscalls};
    std::vector<int32_t> Numbers(Set.Syscalls.begin(), Set.Syscalls.end());
    return formatv("{0}\n", json::Value(Numbers)).str();
  }

  for (const std::string &Call : Set.names())
    if (!isAlpha(Call[0]) && Call[0] != '_')
      return failure("system call " + Call + " has no name, which " + Format +
                     " needs");
  if (Kind != DropIn::OnlyDenials)
    warnOfRecentCalls(Set);
  // Each of these tools installs the filter first, and then starts the program.
  // Unlike the patched kernel, seccomp does not excuse a restart.
  add(Calls, {"execve", "restart_syscall"});
  if (Format == "systemd")
    return asSystemd(Calls, Denied, Action, Kind);
  if (!Args.has(OPT_no_new_privileges))
    add(Calls, DroppingCalls);
  if (Format == "minijail")
    return asMinijail(Calls, Denied);
  return asProfile(Set, Calls, Denied, Action, Args);
}

void warnOfUndenied(const AllowedCalls &Calls, ArrayRef<Grant> Denied,
                    StringRef Format) {
  Names Left;
  for (const Grant &G : Denied)
    if (Calls.allows(G.Number, G.Argument, G.When))
      Left.insert(syscallName(Calls.Architecture, G.Number));
  if (!Left.empty())
    warn("cannot deny these, which the tool needs itself or " + Format +
         " cannot express: " + join(Left, " ") +
         (Format == "systemd" && Left.count("execve")
              ? "; NoExecPaths=/ with ExecPaths= limits what may be run"
              : ""));
}

Expected<std::vector<SetPolicy>> readOperands(Policies &Source,
                                              const Arguments &Args) {
  std::optional<Arch> A = chosenArch(Args);
  std::vector<SetPolicy> Parts;
  for (StringRef Named : Args.Operands) {
    if (Error E = (isPolicyFile(Named) ? Source.read(Named, A)
                                       : Source.toStart(Named, A))
                      .moveInto(Parts.emplace_back()))
      return std::move(E);
    A = Parts.back().Architecture;
  }
  return Parts;
}

Expected<Answer> exportPolicy(const Arguments &Args) {
  if (Args.has(OPT_unit) || Args.has(OPT_image))
    return exportService(Args);
  std::unique_ptr<Policies> Source;
  if (Error E = Policies::create(Args).moveInto(Source))
    return std::move(E);
  for (StringRef Named : Args.Operands)
    if (sys::fs::equivalent(Source->locate(Named), Args.value(OPT_o)))
      return failure("-o names " + printablePath(Named) +
                     ", which the export would replace");
  if (Args.value(OPT_format) == "denial")
    return exportDenial(*Source, Args);
  std::vector<SetPolicy> Parts;
  if (Error E = readOperands(*Source, Args).moveInto(Parts))
    return std::move(E);
  if (Error E = addDenied(Parts[0], Args))
    return std::move(E);
  SetPolicy Set;
  if (Error E = uniteWithChildren(*Source, Parts).moveInto(Set))
    return std::move(E);
  if (Error E = requireComplete(Set, Args))
    return std::move(E);
  if (Args.value(OPT_format) != "sysfilter" &&
      (Set.LoadsLibraries ||
       !all_of(Parts, std::mem_fn(&SetPolicy::isOfStaticProgram))))
    addAlternatives(Set);
  AllowedCalls Calls = Set.lessDenied();
  Expected<std::string> Text = render(Set, Calls, Args, DropIn::Whole);
  if (!Text)
    return Text.takeError();
  if (Error E = writeText(Args.value(OPT_o), *Text))
    return std::move(E);
  warnOfUndenied(Calls, cantFail(Set.parseDenied()), Args.value(OPT_format));
  for (const std::string &Warning : Set.warnings())
    warn(Warning);
  return Answer::Done;
}

} // namespace sysembed
