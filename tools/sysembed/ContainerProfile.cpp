// SPDX-License-Identifier: MIT
//
// A container has one profile, so ours replaces the default of Docker or
// containerd, and must not allow more than that does without added
// capabilities.

#include "ContainerProfile.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include <linux/personality.h>
#include <linux/sched.h>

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

ContainerProfile::ContainerProfile(Arch A, const Names &Calls, StringRef Action)
    : Architecture(A), Action(Action), Allowed(Calls) {}

void ContainerProfile::limitClone() {
  uint64_t Namespaces = 0;
  for (uint64_t Flag :
       {CLONE_NEWNS, CLONE_NEWCGROUP, CLONE_NEWUTS, CLONE_NEWIPC, CLONE_NEWUSER,
        CLONE_NEWPID, CLONE_NEWNET}) {
    Exceptions.push_back({{"clone"}, EPERM, {{"MASKED_EQ", Flag, Flag}}});
    Namespaces |= Flag;
  }
  if (Allowed.erase("clone"))
    Exceptions.push_back({{"clone"}, 0, {{"MASKED_EQ", Namespaces, 0}}});
}

/// Each family is named, since a range would let a number's upper half through.
void ContainerProfile::limitSocket() {
  // Dead protocols, and then the kernel's cryptography and virtual machines.
  constexpr uint64_t Refused[] = {12, 19, 20, 23, 25, 34, 37, 38, 40};
  constexpr uint64_t FamilyCount = 46;
  bool IsAllowed = Allowed.erase("socket");
  if (IsAllowed)
    Exceptions.push_back({{"socket"}, 0, {{"LT", Refused[0]}}});
  for (uint64_t Family = Refused[0]; Family < FamilyCount; ++Family)
    if (bool IsRefused = is_contained(Refused, Family); IsRefused || IsAllowed)
      Exceptions.push_back(
          {{"socket"}, IsRefused ? EPERM : 0, {{"EQ", Family}}});
}

void ContainerProfile::limitPersonality() {
  constexpr uint64_t Query = UINT32_MAX;
  constexpr uint64_t Harmless[] = {PER_LINUX, PER_LINUX32, UNAME26,
                                   uint64_t(UNAME26) | PER_LINUX32, Query};
  for (uint64_t Persona : Harmless)
    Exceptions.push_back({{"personality"}, 0, {{"EQ", Persona}}});
}

Names ContainerProfile::keepWithinDefault() {
  // A profile that only logs would let all the rest run.
  auto MayRun = [&](StringRef Name) {
    return Allowed.count(Name.str()) ||
           (Action == "log" && syscallNumber(Architecture, Name));
  };
  Names Refused, TakenOut;
  for (StringRef Name : split(RefusedByDefault, ' ')) {
    if (MayRun(Name))
      Refused.insert(Name.str());
    if (Allowed.erase(Name.str()))
      TakenOut.insert(Name.str());
  }
  if (!Refused.empty())
    Exceptions.push_back({Refused, EPERM});
  // Its flags are behind a pointer. With this error libc goes on to clone.
  if (MayRun("clone3"))
    Exceptions.push_back({{"clone3"}, ENOSYS});
  Allowed.erase("clone3");
  if (MayRun("clone"))
    limitClone();
  if (MayRun("socket"))
    limitSocket();
  if (Allowed.erase("personality"))
    limitPersonality();
  return TakenOut;
}

json::Object ContainerProfile::encode(const Rule &R) {
  json::Object Keys{{"names", json::Array(R.Calls)},
                    {"action", R.Errno ? "SCMP_ACT_ERRNO" : "SCMP_ACT_ALLOW"}};
  if (R.Errno)
    Keys["errnoRet"] = R.Errno;
  if (R.When)
    Keys["args"] =
        json::Array{json::Object{{"index", 0},
                                 {"op", ("SCMP_CMP_" + R.When->Operator).str()},
                                 {"value", R.When->Value},
                                 {"valueTwo", R.When->ValueTwo}}};
  return Keys;
}

std::string ContainerProfile::asOci() const {
  json::Array Rules{encode({Allowed})};
  for (const Rule &R : Exceptions)
    Rules.push_back(encode(R));
  json::Object Profile{{"defaultAction", ociAction(Action)},
                       {"architectures", json::Array{ociArch(Architecture)}},
                       {"syscalls", std::move(Rules)}};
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
  std::string Text =
      formatv("apiVersion: security-profiles-operator.x-k8s.io/v1\n"
              "kind: SeccompProfile\nmetadata:\n  name: \"{0}\"\nspec:\n"
              "  defaultAction: {1}\n  architectures:\n    - {2}\n  syscalls:\n"
              "    - action: SCMP_ACT_ALLOW\n      names:\n",
              resourceName(Name), ociAction(Action), ociArch(Architecture));
  Names Named = Allowed;
  for (const std::string &Call : Allowed)
    Text += "        - " + Call + "\n";
  for (const Rule &R : Exceptions) {
    // JSON is YAML too.
    Text += formatv("    - {0}\n", json::Value(encode(R)));
    Named.insert(R.Calls.begin(), R.Calls.end());
  }
  std::string Refused;
  for (const Syscall &S : allSyscalls(Architecture))
    if (!Named.count(S.Name.str()))
      Refused += "        - " + S.Name.str() + "\n";
  if (Action == "errno" && !Refused.empty())
    Text += formatv("    - action: SCMP_ACT_ERRNO\n      errnoRet: {0}\n"
                    "      names:\n{1}",
                    ENOSYS, Refused);
  return Text;
}

} // namespace sysembed
