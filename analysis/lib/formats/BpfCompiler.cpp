// SPDX-License-Identifier: MIT
//
// libseccomp would do for compileBpf, but it cannot translate a number that is
// newer than itself, or one of another architecture.

#include "formats/Encoding.h"
#include "sysweir/Bpf.h"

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

Expected<BpfProgram> compileBpf(Arch A, const SyscallSet &Allowed,
                                uint32_t Otherwise, Search How) {
  std::vector<uint32_t> Edges;
  for (uint32_t Number : Allowed) {
    if (isX32(A, Number))
      return failure(Twine(Number) +
                     " is a number of the x32 ABI, which no set allows");
    if (Number && !Allowed.count(Number - 1))
      Edges.push_back(Number);
    if (Number != UINT32_MAX && !Allowed.count(Number + 1))
      Edges.push_back(Number + 1);
  }

  BpfProgram Program = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, auditArch(A), 1, 0),
      BPF_STMT(BPF_RET | BPF_K, Otherwise),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  append_range(Program, How == Search::Tree
                            ? searchTree(Edges, Allowed.count(0), Otherwise)
                            : linearSearch(Allowed, Otherwise));
  if (Program.size() > BPF_MAXINSNS)
    return failure("the set needs " + Twine(Program.size()) +
                   " instructions, past seccomp's limit of " +
                   Twine(BPF_MAXINSNS));
  return Program;
}

} // namespace sysweir
