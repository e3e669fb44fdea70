// SPDX-License-Identifier: MIT
//
// libseccomp would do for compileBpf, but it cannot translate a number that is
// newer than itself, or one of another architecture.

#include "formats/Encoding.h"
#include "sysweir/Bpf.h"
#include <cerrno>
#include <linux/sysweir.h>

using namespace llvm;

namespace sysweir {

/// Decides among the runs of numbers that \p Edges separate, which are allowed
/// and refused in turn.
static BpfProgram searchTree(ArrayRef<uint32_t> Edges, bool FirstIsAllowed,
                             uint32_t Otherwise) {
  if (Edges.empty())
    return {BPF_STMT(BPF_RET | BPF_K,
                     FirstIsAllowed ? SECCOMP_RET_ALLOW : Otherwise)};
  size_t Middle = Edges.size() / 2;
  BpfProgram Below =
      searchTree(Edges.take_front(Middle), FirstIsAllowed, Otherwise);
  BpfProgram Above = searchTree(Edges.drop_front(Middle + 1),
                                FirstIsAllowed == (Middle % 2 == 1), Otherwise);

  constexpr uint16_t IsAbove = BPF_JMP | BPF_JGE | BPF_K;
  BpfProgram Tree;
  if (Below.size() <= UINT8_MAX)
    Tree = {BPF_JUMP(IsAbove, Edges[Middle], uint8_t(Below.size()), 0)};
  else
    Tree = {BPF_JUMP(IsAbove, Edges[Middle], 0, 1),
            BPF_STMT(BPF_JMP | BPF_JA, uint32_t(Below.size()))};
  append_range(Tree, Below);
  append_range(Tree, Above);
  return Tree;
}

/// Each test has its own return, so that no jump is long.
static BpfProgram linearSearch(const SyscallSet &Allowed, uint32_t Otherwise) {
  BpfProgram Tests;
  for (uint32_t Number : Allowed) {
    Tests.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, Number, 0, 1));
    Tests.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  }
  Tests.push_back(BPF_STMT(BPF_RET | BPF_K, Otherwise));
  return Tests;
}

static sock_filter load(size_t Offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, uint32_t(Offset));
}

static sock_filter give(uint32_t Result) {
  return BPF_STMT(BPF_RET | BPF_K, Result);
}

/// Runs \p Then, which is one instruction, if the argument meets the rule.
static BpfProgram ifMeets(unsigned Argument, Rule R, sock_filter Then) {
  BpfProgram Code = {Then};
  for (unsigned Half : {0, 1}) {
    uint32_t Mask = R.Mask >> 32 * Half, Value = R.Value >> 32 * Half;
    if (!Mask)
      continue;
    BpfProgram Test = {load(offsetof(seccomp_data, args) +
                            sizeof(uint32_t) * (2 * Argument + Half))};
    if (Mask != UINT32_MAX)
      Test.push_back(BPF_STMT(BPF_ALU | BPF_AND | BPF_K, Mask));
    Test.push_back(
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, Value, 0, uint8_t(Code.size())));
    Code.insert(Code.begin(), Test.begin(), Test.end());
  }
  return Code;
}

/// The number is loaded before it, and again after \p Body.
static void addForCall(BpfProgram &Program, uint32_t Number,
                       const BpfProgram &Body) {
  Program.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, Number, 1, 0));
  Program.push_back(BPF_STMT(BPF_JMP | BPF_JA, uint32_t(Body.size() + 1)));
  append_range(Program, Body);
  Program.push_back(load(offsetof(seccomp_data, nr)));
}

static uint32_t blaming(unsigned Argument, uint32_t Result,
                        const BpfOptions &Options) {
  return Options.IsExecFilter ? Result | SYSFILTER_RET_ARGUMENT |
                                    Argument << SYSFILTER_RET_ARGUMENT_SHIFT
                              : Result;
}

/// ENOSYS. Of seccomp's results only this one gives that without a log line,
/// but a tracer may overrule it.
static uint32_t askForFallback(const AllowedCalls &Allowed,
                               const BpfOptions &Options) {
  bool MayTrace =
      !Options.IsExecFilter &&
      Allowed.Syscalls.count(*syscallNumber(Allowed.Architecture, "ptrace"));
  return MayTrace ? SECCOMP_RET_ERRNO | ENOSYS
                  : SECCOMP_RET_TRACE | SYSFILTER_RET_QUIET;
}

static void addDenial(BpfProgram &Program, const AllowedCalls &Allowed,
                      const BpfOptions &Options) {
  std::map<uint32_t, std::set<std::pair<Rule, unsigned>>> ByCall;
  std::map<uint32_t, uint32_t> ErrorOf;
  for (const Grant &G : Options.Denied) {
    ByCall[G.Number].emplace(G.When, G.Argument);
    ErrorOf[G.Number] = G.error();
  }
  for (const auto &[Number, Conditions] : ByCall) {
    uint32_t Result = hasFallback(Allowed.Architecture, Number)
                          ? askForFallback(Allowed, Options)
                          : SECCOMP_RET_ERRNO | ErrorOf[Number];
    BpfProgram Body;
    for (auto [When, Argument] : Conditions)
      append_range(Body,
                   ifMeets(Argument, When,
                           give(When.Mask ? blaming(Argument, Result, Options)
                                          : Result)));
    addForCall(Program, Number, Body);
  }
}

static BpfProgram checkArgument(unsigned Argument, const Rules &Choices,
                                uint32_t Refusal) {
  BpfProgram Code = {give(Refusal)};
  for (Rule R : reverse(Choices)) {
    BpfProgram Test =
        ifMeets(Argument, R, BPF_STMT(BPF_JMP | BPF_JA, uint32_t(Code.size())));
    Code.insert(Code.begin(), Test.begin(), Test.end());
  }
  return Code;
}

static void addRules(BpfProgram &Program, const AllowedCalls &Allowed,
                     const BpfOptions &Options) {
  // The call exists, so its error is not ENOSYS.
  uint32_t Refusal = Options.Otherwise == (SECCOMP_RET_ERRNO | ENOSYS)
                         ? SECCOMP_RET_ERRNO | EPERM
                         : Options.Otherwise;
  for (const auto &[Number, Arguments] : Allowed.Arguments) {
    BpfProgram Body;
    for (const auto &[Argument, Choices] : Arguments) {
      if (!Choices.empty() || !hasFallback(Allowed.Architecture, Number))
        append_range(Body, checkArgument(Argument, Choices,
                                         blaming(Argument, Refusal, Options)));
      else if (Refusal != SECCOMP_RET_LOG)
        Body.push_back(give(askForFallback(Allowed, Options)));
    }
    addForCall(Program, Number, Body);
  }
}

static BpfProgram checkAbi(Arch A, const BpfOptions &Options) {
  BpfProgram Program = {load(offsetof(seccomp_data, arch)),
                        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, auditArch(A), 1, 0),
                        give(Options.Otherwise),
                        load(offsetof(seccomp_data, nr))};
  // A set leaves out the numbers of x32 by itself.
  if (Options.HasOnlyRules && A == Arch::X86_64)
    Program.insert(Program.end(),
                   {BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1U << 31, 2, 0),
                    BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1U << 30, 0, 1),
                    give(Options.Otherwise)});
  return Program;
}

Expected<BpfProgram> compileBpf(const AllowedCalls &Calls,
                                const BpfOptions &Options) {
  const SyscallSet &Allowed = Calls.Syscalls;
  std::vector<uint32_t> Edges;
  for (uint32_t Number : Allowed) {
    if (isX32(Calls.Architecture, Number))
      return failure(Twine(Number) +
                     " is a number of the x32 ABI, which no set allows");
    if (Number && !Allowed.count(Number - 1))
      Edges.push_back(Number);
    if (Number != UINT32_MAX && !Allowed.count(Number + 1))
      Edges.push_back(Number + 1);
  }

  BpfProgram Program = checkAbi(Calls.Architecture, Options);
  addDenial(Program, Calls, Options);
  addRules(Program, Calls, Options);
  if (Options.HasOnlyRules)
    Program.push_back(give(SECCOMP_RET_ALLOW));
  else if (Options.How == Search::Tree)
    append_range(Program,
                 searchTree(Edges, Allowed.count(0), Options.Otherwise));
  else
    append_range(Program, linearSearch(Allowed, Options.Otherwise));
  if (Program.size() > BPF_MAXINSNS)
    return failure("the set needs " + Twine(Program.size()) +
                   " instructions, past seccomp's limit of " +
                   Twine(BPF_MAXINSNS));
  return Program;
}

Expected<BpfProgram> compileDenial(Arch A, ArrayRef<Grant> Denied) {
  return compileBpf({A}, {SECCOMP_RET_ERRNO | ENOSYS, Search::Tree, Denied,
                          /*IsExecFilter=*/true, /*HasOnlyRules=*/true});
}

} // namespace sysweir
