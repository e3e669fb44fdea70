// SPDX-License-Identifier: MIT
//
// A container has one profile, so ours replaces the default of Docker or
// containerd, and must not allow more than that does without added
// capabilities.

#include "ContainerProfile.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include <linux/personality.h>

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static constexpr StringLiteral RefusedByDefault =
    "_sysctl acct add_key afs_syscall bpf clock_settime create_module "
    "delete_module fanotify_init fchroot file_getattr file_setattr "
    "finit_module fsconfig fsmount fsopen fspick get_kernel_syms get_mempolicy "
    "getpmsg init_module io_uring_enter io_uring_register io_uring_setup "
    "ioperm iopl kcmp kexec_file_load kexec_load keyctl listns lookup_dcookie "
    "lsm_get_self_attr lsm_list_modules lsm_set_self_attr mbind migrate_pages "
    "mount mount_setattr move_mount move_pages nfsservctl open_by_handle_at "
    "open_tree open_tree_attr perf_event_open pidfd_getfd pivot_root "
    "process_madvise putpmsg query_module quotactl quotactl_fd reboot "
    "request_key rseq_slice_yield security set_mempolicy "
    "set_mempolicy_home_node setdomainname sethostname setns settimeofday "
    "swapoff swapon syscall_sequence sysfs syslog tuxcall umount2 unshare "
    "uselib userfaultfd ustat vhangup vserver";

static StringRef ociArch(Arch A) {
  return A == Arch::X86_64 ? "SCMP_ARCH_X86_64" : "SCMP_ARCH_AARCH64";
}

static StringRef ociAction(StringRef Action) {
  return Action == "kill"  ? "SCMP_ACT_KILL_PROCESS"
         : Action == "log" ? "SCMP_ACT_LOG"
                           : "SCMP_ACT_ERRNO";
}

ContainerProfile::ContainerProfile(AllowedCalls Calls, ArrayRef<Grant> Denied,
                                   StringRef Action)
    : Calls(std::move(Calls)), Action(Action) {
  for (const Grant &G : Denied)
    if (!this->Calls.allows(G.Number, G.Argument, G.When))
      refuse(G);
}

void ContainerProfile::refuse(const Grant &G) {
  G.When.Mask ? withhold(Calls, G) : Calls.remove(G.Number);
  Refused[{G.Number, G.Argument, G.When}] = G.error();
}

void ContainerProfile::limitSocket() {
  // Dead protocols, and then the kernel's cryptography and virtual machines.
  constexpr uint64_t Unsafe[] = {12, 19, 20, 23, 25, 34, 37, 38, 40};
  Rules Others;
  for (uint64_t Family = 0; Family < allSocketFamilies().size(); ++Family)
    if (Rule Own = {UINT32_MAX, Family}; is_contained(Unsafe, Family))
      Refused.try_emplace({number("socket"), 0, Own}, EPERM);
    else
      Others.push_back(Own);
  Calls.restrict(number("socket"), 0, Others);
}

void ContainerProfile::limitPersonality() {
  constexpr uint64_t Query = UINT32_MAX;
  constexpr uint64_t Harmless[] = {PER_LINUX, PER_LINUX32, UNAME26,
                                   uint64_t(UNAME26) | PER_LINUX32, Query};
  Rules Choices;
  for (uint64_t Persona : Harmless)
    Choices.push_back({UINT32_MAX, Persona});
  Calls.restrict(number("personality"), 0, Choices);
}

Names ContainerProfile::keepWithinDefault() {
  Arch A = Calls.Architecture;
  // A profile that only logs would let all the rest run.
  auto MayRun = [&](uint32_t Number) {
    return Calls.Syscalls.count(Number) || Action == "log";
  };
  Names TakenOut;
  for (StringRef Name : split(RefusedByDefault, ' ')) {
    std::optional<uint32_t> Number = syscallNumber(A, Name);
    if (Number && Calls.Syscalls.count(*Number))
      TakenOut.insert(Name.str());
    if (Number && MayRun(*Number))
      refuse({"", *Number});
  }
  for (const Grant &G : cantFail(parseGrants(A, true, "namespaces")))
    if (MayRun(G.Number) &&
        StringRef(syscallName(A, G.Number)).starts_with("clone"))
      refuse(G);
  if (MayRun(number("socket")))
    limitSocket();
  limitPersonality();
  return TakenOut;
}

std::vector<ContainerProfile::Entry> ContainerProfile::entries() const {
  // Each choice of one rule for every argument is an entry. Past this many, the
  // later arguments of a call may be anything.
  constexpr size_t MostEntries = 256;
  Arch A = Calls.Architecture;
  std::vector<Entry> All = {{}, {{}, EPERM}, {{}, ENOSYS}};
  constexpr size_t Plain = 0, Forbidden = 1, Absent = 2;
  for (uint32_t Number : Calls.Syscalls) {
    std::string Name = syscallName(A, Number);
    auto Own = Calls.Arguments.find(Number);
    if (Own == Calls.Arguments.end()) {
      All[Plain].Calls.insert(Name);
      continue;
    }
    std::vector<Entry> Allowing = {{{Name}}};
    for (const auto &[Argument, Choices] : Own->second) {
      if (Allowing.size() * Choices.size() > MostEntries)
        continue;
      for (const Entry &Old : std::exchange(Allowing, {}))
        for (Rule R : Choices)
          Allowing.emplace_back(Old).When[Argument] = R;
    }
    if (Allowing.empty() && hasFallback(A, Number))
      All[Absent].Calls.insert(Name);
    append_range(All, Allowing);
  }
  for (const auto &[What, Errno] : Refused) {
    auto [Number, Argument, When] = What;
    std::string Name = syscallName(A, Number);
    if (!When.Mask)
      All[hasFallback(A, Number) ? Absent : Forbidden].Calls.insert(Name);
    // libseccomp takes no condition beside an entry without one.
    else if (!Refused.count({Number, 0, {}}))
      All.push_back({{Name}, Errno, {{Argument, When}}});
  }
  erase_if(All, [](const Entry &E) { return E.Errno && E.Calls.empty(); });
  return All;
}

json::Value ContainerProfile::encode(const Entry &E) {
  json::Object Keys{{"names", json::Array(E.Calls)},
                    {"action", E.Errno ? "SCMP_ACT_ERRNO" : "SCMP_ACT_ALLOW"}};
  if (E.Errno)
    Keys["errnoRet"] = E.Errno;
  json::Array Args;
  for (auto [Argument, R] : E.When)
    Args.push_back(json::Object{{"index", Argument},
                                {"op", "SCMP_CMP_MASKED_EQ"},
                                {"value", R.Mask},
                                {"valueTwo", R.Value}});
  if (!Args.empty())
    Keys["args"] = std::move(Args);
  return Keys;
}

std::string ContainerProfile::asOci() const {
  json::Array All;
  for (const Entry &E : entries())
    All.push_back(encode(E));
  json::Object Profile{
      {"defaultAction", ociAction(Action)},
      {"architectures", json::Array{ociArch(Calls.Architecture)}},
      {"syscalls", std::move(All)}};
  if (Action == "errno")
    Profile["defaultErrnoRet"] = ENOSYS;
  return formatv("{0:2}\n", json::Value(std::move(Profile)));
}

/// RFC 1123, as Kubernetes has it.
static std::string resourceName(StringRef Wanted) {
  constexpr size_t Longest = 63;
  std::string Name = Wanted.take_front(Longest).lower();
  std::replace_if(
      Name.begin(), Name.end(), [](char C) { return !isAlnum(C); }, '-');
  Name = StringRef(Name).trim('-').str();
  return Name.empty() ? "sysweir" : Name;
}

/// The resource has no errno for its default action, which would be EPERM; so
/// the calls that it refuses are listed.
std::string ContainerProfile::asKubernetes(StringRef Name) const {
  std::string Text = formatv(
      "apiVersion: security-profiles-operator.x-k8s.io/v1\n"
      "kind: SeccompProfile\nmetadata:\n  name: \"{0}\"\nspec:\n"
      "  defaultAction: {1}\n  architectures:\n    - {2}\n  syscalls:\n"
      "    - action: SCMP_ACT_ALLOW\n      names:\n",
      resourceName(Name), ociAction(Action), ociArch(Calls.Architecture));
  std::vector<Entry> All = entries();
  Names Named = All[0].Calls;
  for (const std::string &Call : Named)
    Text += "        - " + Call + "\n";
  for (const Entry &E : drop_begin(All)) {
    // JSON is YAML too.
    Text += formatv("    - {0}\n", encode(E));
    Named.insert(E.Calls.begin(), E.Calls.end());
  }
  std::string Others;
  for (const Syscall &S : allSyscalls(Calls.Architecture))
    if (!Named.count(S.Name.str()))
      Others += "        - " + S.Name.str() + "\n";
  if (Action == "errno" && !Others.empty())
    Text += formatv("    - action: SCMP_ACT_ERRNO\n      errnoRet: {0}\n"
                    "      names:\n{1}",
                    ENOSYS, Others);
  return Text;
}

} // namespace sysembed
