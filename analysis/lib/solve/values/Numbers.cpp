// SPDX-License-Identifier: MIT

#include "solve/values/Numbers.h"
#include "runtime/Libc.h"
#include "solve/values/Broadcasts.h"

using namespace llvm;

namespace sysweir {

const Choices *Numbers::registerAt(Location Where, Reg R) {
  const Evaluation &Known = Graph[Where.Node].function().under({});
  if (!Known.reaches(Where.At))
    return Domain.known({}).Set;
  const Choices *Whole = Known.valueAt(Where.At, R);
  return Whole ? Domain.extend(Domain.known(*Whole), 4, false).Set : nullptr;
}

const Choices *Numbers::substitute(Location Where, Reg R,
                                   const Context &Outer) {
  const Choices *Own = registerAt(Where, R);
  if (!Own)
    return nullptr;
  Choices Result{Own->Constants};
  uint64_t Known = 0;
  for (auto [From, Given] :
       zip_equal(registersIn(Wrappers.lookup(Where.Node)), Outer)) {
    if (Given && (Own->Registers & regBit(From))) {
      append_range(Result.Constants, Given->Constants);
      Known |= regBit(From);
    }
  }
  return Known == Own->Registers ? Domain.known(std::move(Result)).Set
                                 : nullptr;
}

Context Numbers::contextOfCall(Location Call, const Context &Outer,
                               const Node &Callee) {
  Context Inner;
  for (Reg R : registersIn(numberRegisters(Callee)))
    Inner.push_back(substitute(Call, R, Outer));
  return Inner;
}

const Choices *Numbers::forAnyCaller(Location Site) {
  auto [Known, IsNew] = ForAnyCaller.try_emplace(Site.key());
  Choices All;
  Arch A = Graph[Site.Node].module().image().arch();
  for (const ReachingDef &By :
       IsNew ? numbersAt(Graph, Site) : std::vector<ReachingDef>()) {
    if (!mayRun(By.Where))
      continue;
    if (By.Value)
      All.Constants.push_back(uint32_t(*By.Value));
    else if (By.Repeats == ReachingDef::AnyCall)
      append_range(All.Constants, Set);
    else if (By.Repeats == ReachingDef::IdCall)
      for (StringRef Name : libc::IdCalls)
        All.Constants.push_back(*syscallNumber(A, Name));
    else
      return nullptr;
  }
  return IsNew ? Known->second = Domain.known(std::move(All)).Set
               : Known->second;
}

const Choices *Numbers::atSite(Location Site, const Context &Outer) {
  const Choices *Found = substitute(
      Site, Graph[Site.Node].function().convention().SyscallNumber, Outer);
  if (!Found)
    Found = forAnyCaller(Site);
  if (!Found || !Paths)
    return Found;
  Choices Made = *Found;
  erase_if(Made.Constants, [&](uint64_t N) { return !binary_search(Set, N); });
  return Domain.known(std::move(Made)).Set;
}

std::vector<Policy::State> findStates(const CallGraph &Graph, Numbers &Found) {
  // The state of a site that takes any number comes last.
  std::set<std::tuple<uint64_t, bool, uint32_t>> Sorted;
  for (const Node &F : Graph.routines()) {
    for (uint64_t Site : F.Body->Sites) {
      if (!Found.mayRun({F.Id, Site}))
        continue;
      const Choices *Set = Found.atSite({F.Id, Site}, Found.unknownContext(F));
      for (uint64_t Number : Set ? Set->Constants : std::vector<uint64_t>{0})
        Sorted.emplace(F.site(Site), !Set, Number);
    }
  }
  std::vector<Policy::State> States;
  States.reserve(Sorted.size());
  for (auto [Site, IsAny, Number] : Sorted)
    States.push_back({Site, IsAny ? std::nullopt : std::optional(Number)});
  return States;
}

} // namespace sysweir
