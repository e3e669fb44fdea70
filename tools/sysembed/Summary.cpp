// SPDX-License-Identifier: MIT

#include "Summary.h"
#include "llvm/ADT/DenseMap.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static void addNames(Names &To, const Policy &P, const Policy::State &S) {
  if (S.Number)
    To.insert(syscallName(P.Architecture, *S.Number));
  else
    for (const Syscall &Any : allSyscalls(P.Architecture))
      To.insert(Any.Name.str());
}

Names namesIn(const Policy &P, const Policy::Row &Row) {
  Names Result;
  for (unsigned State : Row.set_bits())
    addNames(Result, P, P.States[State]);
  return Result;
}

Summary::Summary(const Policy &P) {
  std::set<uint64_t> Addresses;
  DenseMap<Policy::Row, Names> ByRow;
  size_t TotalNext = 0;
  for (const Policy::State &S : P.States) {
    Names Own;
    addNames(Own, P, S);
    Syscalls.insert(Own.begin(), Own.end());
    Addresses.insert(S.Site);
    if (!S.Number)
      OpenSites.push_back(S.Site);
    if (!P.hasFlow())
      continue;

    auto [Next, IsNew] = ByRow.try_emplace(S.Next);
    if (IsNew)
      Next->second = namesIn(P, S.Next);
    TotalNext += Next->second.size();
    for (const std::string &Name : Own)
      Transitions[Name].insert(Next->second.begin(), Next->second.end());
  }
  Sites = Addresses.size();
  MeanNext = P.hasFlow() && Sites ? double(TotalNext) / double(P.States.size())
                                  : double(Syscalls.size());
}

} // namespace sysembed
