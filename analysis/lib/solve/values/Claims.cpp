// SPDX-License-Identifier: MIT

#include "solve/values/Claims.h"
#include "formats/Records.h"
#include "runtime/Conventions.h"
#include "solve/reachability/Names.h"
#include "solve/values/Broadcasts.h"
#include "sysweir/Shells.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace sysweir {

static void claimNumber(const StockGraph &Graph, const ReachingDef &By,
                        Claims &Found) {
  const Scope &Files = Graph.scope();
  Arch A = Files.program().object().image().arch();
  if (const Loaded *In = Graph[By.Where.Node].In; !By.Value && In)
    if (const Convention *Row = conventionOf(In->object().Soname);
        Row && Row->What == Convention::ProbesSyscall)
      return Found.add({Claim::Syscall, *syscallNumber(A, Row->Names)}, By);
  if (!By.Value) {
    Location Site = By.Through.empty() ? By.Where : By.Through.front();
    std::string Text = Graph.describe(By.furthestUse());
    if (Site.Node != By.furthestUse().Node)
      Text += ", through " + Graph.describe({Site.Node}) + ",";
    // The caller is not known, so this names who could hand it the wrapper.
    if (By.IsBeyondCalls && By.Where.Node != By.furthestUse().Node)
      Text += " is called through a pointer from " + Graph.describe(By.Where) +
              ", and";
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

/// All three, as a program may add an offset to the page's address.
static void claimVsyscalls(Location Where, Claims &Found) {
  for (StringRef Name : {"gettimeofday", "time", "getcpu"})
    Found.add({Claim::Syscall, *syscallNumber(Arch::X86_64, Name)}, {Where});
}

/// Such a pointer needs no relocation, so nothing else points it out.
static bool holdsVsyscallPointer(const ElfObject &Object) {
  constexpr uint64_t BetweenEntries = 0x400;
  return Object.image().arch() == Arch::X86_64 &&
         any_of(arrayIn<support::ulittle64_t>(
                    arrayRefFromStringRef(Object.wholeFile())),
                [](uint64_t Word) {
                  return isInVsyscallPage(Word) && Word % BetweenEntries == 0;
                });
}

void claimSyscalls(const StockGraph &Graph, Claims &Found) {
  for (auto [Index, N] : enumerate(Graph.nodes())) {
    auto Id = NodeId(Index);
    if (N.What == Node::File && holdsVsyscallPointer(N.In->object()))
      claimVsyscalls({Id}, Found);
    if (!N.Body)
      continue;
    if (N.Body->VsyscallSite)
      claimVsyscalls({Id, N.Body->VsyscallSite}, Found);
    if (Location At = {Id, N.Body->ForeignSite}; At.At)
      Found.addGap(Gap::Abi,
                   Graph.describe(At) +
                       " uses the 32-bit ABI, which no filter allows",
                   {At});

    for (uint64_t Site : N.Body->Sites)
      for (const ReachingDef &By : numbersAt(Graph, {Id, Site}))
        if (!By.Repeats)
          claimNumber(Graph, By, Found);
  }
}

void claimExecs(const StockGraph &Graph, Claims &Found) {
  for (const auto &[Function, By, Name] : findNames(Graph, libc::Starters)) {
    bool UsesShell = is_contained({"system", "popen", "wordexp"}, Function),
         IsNamed = Name && !Name->empty();
    if (UsesShell)
      Found.add({Claim::Exec, 0, "/bin/sh"}, By);
    if (IsNamed)
      Found.add({UsesShell ? Claim::Command : Claim::Exec, 0, Name->str()}, By);
    // What a shell is told by its arguments is not followed.
    if (!IsNamed || (!UsesShell && isShell(*Name)))
      Found.add({Claim::OpenExec, 0, Graph.describe({By.furthestUse().Node})},
                By);
  }
}

} // namespace sysweir
