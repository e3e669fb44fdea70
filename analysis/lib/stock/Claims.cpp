// SPDX-License-Identifier: MIT

#include "Claims.h"
#include "Broadcasts.h"
#include "Names.h"

using namespace llvm;

namespace sysweir {

static void claimNumber(const CallGraph &Graph, const Origin &By,
                        Claims &Found) {
  const Scope &Files = Graph.scope();
  Arch A = Files.program().object().image().arch();
  if (!By.Value) {
    Spot Site = By.Through.empty() ? By.Where : By.Through.front();
    std::string Text = Graph.describe(By.furthestUse());
    if (Site.Node != By.furthestUse().Node)
      Text += ", through " + Graph.describe({Site.Node}) + ",";
    return Found.addGap(Gap::Number,
                        Text +
                            " makes a system call whose number is known only "
                            "at run time",
                        By);
  }
  auto Number = uint32_t(*By.Value);
  // glibc's loader execs only when it is run as a command.
  bool IsLoaders = Graph[By.Where.Node].In == Files.loader() && !Files.isMusl();
  if (IsLoaders && syscallName(A, Number) == "execve")
    return;
  if (isX32(A, Number))
    return Found.addGap(Gap::Abi,
                        Graph.describe(By.Where) +
                            " uses the x32 ABI, which no filter allows",
                        By);
  Found.add({Claim::Syscall, Number}, By);
  if (StringRef(syscallName(A, Number)).starts_with("execve") &&
      !Files.isLibc(*Graph[By.Where.Node].In))
    Found.add({Claim::OpenExec, 0, Graph.describe(By.Where)}, By);
}

void claimSyscalls(const CallGraph &Graph, Claims &Found) {
  for (auto [Index, N] : enumerate(Graph.nodes())) {
    auto Id = NodeId(Index);
    if (!N.Body)
      continue;
    if (Spot At = {Id, N.Body->ForeignSite}; At.At)
      Found.addGap(Gap::Abi,
                   Graph.describe(At) +
                       " uses the 32-bit ABI, which no filter allows",
                   {At});

    for (uint64_t Site : N.Body->Sites) {
      for (const Origin &By :
           originsAt(Graph, {Id, Site},
                     N.In->File->machine().convention().SyscallNumber)) {
        auto Repeated =
            By.Value ? std::nullopt : explainBroadcast(Graph, By.Where);
        for (const Origin &Each : Repeated.value_or(std::vector{By}))
          claimNumber(Graph, Each, Found);
      }
    }
  }
}

void claimExecs(const CallGraph &Graph, Claims &Found) {
  constexpr NameTaker Starters[] = {
      {"execve", 0},      {"execv", 0},        {"execvp", 0},   {"execvpe", 0},
      {"execl", 0},       {"execle", 0},       {"execlp", 0},   {"execveat", 1},
      {"posix_spawn", 1}, {"posix_spawnp", 1}, {"fexecve", {}}, {"system", {}},
      {"popen", {}},      {"wordexp", {}}};
  for (const auto &[Function, By, Name] : findNames(Graph, Starters)) {
    if (is_contained({"system", "popen", "wordexp"}, Function))
      Found.add({Claim::Exec, 0, "/bin/sh"}, By);
    if (Name && !Name->empty())
      Found.add({Claim::Exec, 0, Name->str()}, By);
    else
      Found.add({Claim::OpenExec, 0, Graph.describe({By.furthestUse().Node})},
                By);
  }
}

} // namespace sysweir
