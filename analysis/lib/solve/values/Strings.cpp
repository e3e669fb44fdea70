// SPDX-License-Identifier: MIT

#include "solve/values/Strings.h"
#include "runtime/Musl.h"

using namespace llvm;

namespace sysweir {

static std::optional<StringRef> stringOf(const Module &File,
                                         const ReachingDef &By) {
  bool IsRelative = By.Value && isNear(File.base(), *By.Value);
  if (!IsRelative && !(By.Value && File.object().isAtFixedAddress()))
    return std::nullopt;
  uint64_t Address = *By.Value - (IsRelative ? File.base() : 0);
  StringRef Text =
      toStringRef(File.image().initial(Address, SIZE_MAX)).split('\0').first;
  if (File.facts().constant({Address, Address + Text.size() + 1}).empty())
    return std::nullopt;
  return Text;
}

/// The name that it passes has been asked of those who call libc.
static bool passesNameOn(const CallGraph &Graph, const ReachingDef &By) {
  const Node &F = Graph[By.Where.Node];
  auto IsTakenBySpawn = [&](uint32_t Index) {
    const Edge &E = Graph.edge(Index);
    return E.What == Edge::Pointer && Graph[E.From.Node].is(musl::Spawns);
  };
  return F.is(musl::SearchesPath) || all_of(F.Incoming, IsTakenBySpawn) ||
         (By.IsBeyondCalls && F.is(musl::SpawnsFromPath));
}

Execs findExecs(const CallGraph &Graph, Numbers &Found) {
  const Module &File = *Graph.program().File;
  const CallingConvention &ABI = File.machine().convention();
  Execs All;
  std::set<std::string> Open;
  auto Ask = [&](const Node &F, Reg R) {
    for (const ReachingDef &By : reachingDefsOfArgument(Graph, F.Id, R)) {
      if (std::optional<StringRef> Name = stringOf(File, By))
        All.Named.insert(Name->str());
      else if (!passesNameOn(Graph, By))
        Open.insert(Graph.describe({By.furthestUse().Node}));
    }
  };
  auto MayExec = [&](const Node &F, uint64_t Site) {
    const Choices *Set = Found.atSite({F.Id, Site}, Found.unknownContext(F));
    return !Set || any_of(Set->Constants, [&](uint64_t Number) {
      return StringRef(syscallName(File.image().arch(), Number))
          .starts_with("execve");
    });
  };
  for (const Node &F : Graph.routines()) {
    if (F.is(musl::Spawns))
      Ask(F, ABI.Arguments[1]);
    else if (F.is(musl::Execve) || F.is(musl::SearchesPath))
      Ask(F, ABI.Arguments[0]);
    else if (any_of(F.Body->Sites, [&](uint64_t At) { return MayExec(F, At); }))
      Open.insert(Graph.describe({F.Id}));
  }
  All.Open.assign(Open.begin(), Open.end());
  return All;
}

bool opensOnlyToRead(const CallGraph &Graph, const Node &Fopen) {
  Reg Mode = Fopen.function().convention().Arguments[1];
  return all_of(reachingDefsOfArgument(Graph, Fopen.Id, Mode),
                [&](const ReachingDef &By) {
                  const Node &Caller = Graph[By.Where.Node];
                  std::optional<StringRef> Text =
                      Caller.Body ? stringOf(Caller.module(), By)
                                  : std::nullopt;
                  return Text && Text->starts_with("r") && !Text->contains('+');
                });
}

} // namespace sysweir
