// SPDX-License-Identifier: MIT
//
// A drop-in's list of what is allowed would add to the unit's own, and an empty
// one would discard that. A list of what is denied can only take away.

#include "SystemdDropIn.h"
#include "Summary.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

/// What systemd calls between installing a filter and the exec, or if that
/// fails.
static constexpr StringLiteral SystemdCalls[] = {
    "brk",   "clock_gettime", "exit",         "exit_group",
    "futex", "getpid",        "getrandom",    "gettid",
    "mmap",  "munmap",        "rt_sigreturn", "write"};

bool isRecent(const Syscall &S) {
  constexpr uint32_t Statmount = 457;
  return S.Number >= Statmount || S.Name == "uretprobe" || S.Name == "uprobe";
}

/// Leaves \p Calls only the rules that these settings stand for.
static std::string restrictArguments(AllowedCalls &Calls) {
  const AllowedCalls Proved = Calls;
  Calls.Arguments.clear();
  std::string Text;
  auto Take = [&](StringRef Power, StringRef Setting) {
    auto Grants = cantFail(parseGrants(Calls.Architecture, true, Power));
    erase_if(Grants, [&](const Grant &G) {
      return syscallName(Calls.Architecture, G.Number) == "personality";
    });
    if (any_of(Grants, [&](const Grant &G) {
          return Proved.allows(G.Number, G.Argument, G.When);
        }))
      return;
    Text += Setting.str() + "=yes\n";
    for (const Grant &G : Grants)
      withhold(Calls, G);
  };
  auto Constrains = [&](StringRef Name) {
    return Proved.Arguments.count(*syscallNumber(Calls.Architecture, Name));
  };
  if (std::optional<Names> Own = socketFamilies(Proved);
      Own && Constrains("socket")) {
    Text += "RestrictAddressFamilies=~";
    ListSeparator Space(" ");
    for (StringRef Name : drop_begin(allSocketFamilies()))
      if (!Own->count(Name.str()))
        Text += (StringRef(Space) + Name).str();
    Text += '\n';
    uint32_t Socket = *syscallNumber(Calls.Architecture, "socket");
    Calls.restrict(Socket, 0, *Proved.rulesFor(Socket, 0));
  }
  if (!Proved.Arguments.empty())
    Take("namespaces", "RestrictNamespaces");
  if (Constrains("mmap") || Constrains("mprotect"))
    Take("make-code", "MemoryDenyWriteExecute");
  return Text;
}

std::string asSystemd(AllowedCalls &Calls, ArrayRef<Grant> Denied,
                      StringRef Action, DropIn Kind) {
  std::string Text = "[Service]\n", Restrictions;
  if (Kind == DropIn::OnlyDenials) {
    Restrictions = restrictArguments(Calls);
  } else if (Action == "log") {
    Text +=
        "SystemCallLog=\nSystemCallLog=~" + join(namesIn(Calls), " ") + "\n";
    Calls.Arguments.clear();
  } else {
    Text += "SystemCallArchitectures=\nSystemCallArchitectures=native\n";
    Restrictions = restrictArguments(Calls);
  }
  for (StringRef Own : SystemdCalls)
    Calls.Syscalls.insert(*syscallNumber(Calls.Architecture, Own));

  Names Refused, Recent;
  for (const Syscall &S : allSyscalls(Calls.Architecture)) {
    bool IsDenied =
        any_of(Denied, [&](const Grant &G) { return G.Number == S.Number; });
    if (!Calls.Syscalls.count(S.Number) && S.Name != "syscall_sequence" &&
        (IsDenied || Action != "log"))
      (isRecent(S) ? Recent : Refused)
          .insert(S.Name.str() + (!IsDenied ? ""
                                  : hasFallback(Calls.Architecture, S.Number)
                                      ? ":ENOSYS"
                                      : ":EPERM"));
  }
  if (!Refused.empty())
    Text += "SystemCallFilter=~" + join(Refused, " ") + "\n";
  // An older systemd warns of each name that it does not know.
  if (!Recent.empty())
    Text += "# Where libseccomp is newer than 2.5, add:\n#SystemCallFilter=~" +
            join(Recent, " ") + "\n";
  if (Action != "log" && Kind == DropIn::Whole)
    Text += Action == "errno" ? "SystemCallErrorNumber=ENOSYS\n"
                              : "SystemCallErrorNumber=\n";
  return Text + Restrictions;
}

} // namespace sysembed
