// SPDX-License-Identifier: MIT

#include "Denial.h"
#include "sysweir/Errors.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static Error denyOtherFamilies(SetPolicy &Set, StringRef List) {
  Names Others(allSocketFamilies().begin(), allSocketFamilies().end());
  for (StringRef Name : split(List, ',')) {
    auto Grants =
        expectedToStdOptional(parseGrants(Set.Architecture, false, Name));
    if (!Grants || !Grants->front().isFamily())
      return failure("there is no socket family '" + printable(Name) +
                     "': they are named like AF_INET6");
    Others.erase(Grants->front().Power.str());
  }
  Set.Denied.merge(Others);
  return Error::success();
}

Error addDenied(SetPolicy &Set, const Arguments &Args) {
  Arch A = Set.Architecture;
  if (Error E = parseDenial(A, false, Args.values(OPT_deny)).takeError())
    return E;
  for (StringRef List : Args.values(OPT_deny)) {
    for (StringRef Name : split(List, ',')) {
      Grant First = cantFail(parseGrants(A, false, Name))[0];
      Set.Denied.insert(First.Power.empty() ? syscallName(A, First.Number)
                                            : First.Power.str());
    }
  }
  for (StringRef List : Args.values(OPT_socket_families))
    if (Error E = denyOtherFamilies(Set, List))
      return E;
  if (!Set.Denied.empty() && !powersOf(Set.lessDenied()).count("exec")) {
    Set.Execs.clear();
    Set.Commands.clear();
    Set.OpenExecs.clear();
  }
  return Error::success();
}

} // namespace sysembed
