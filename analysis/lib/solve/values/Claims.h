// SPDX-License-Identifier: MIT
//
// What some instruction adds to a policy, if it turns out that it can run.

#ifndef SYSWEIR_LIB_SOLVE_VALUES_CLAIMS_H
#define SYSWEIR_LIB_SOLVE_VALUES_CLAIMS_H

#include "solve/reachability/StockGraph.h"
#include "solve/values/ReachingDefs.h"

namespace sysweir {

using Gap = Extraction::Gap;

struct Claim {
  enum Kind : uint8_t {
    Syscall,
    Incomplete,
    Waived,
    Note,
    Assumed,
    Command,
    Exec,
    OpenExec,
    Argument
  };
  Kind What;
  /// The call, or the kind of gap.
  uint32_t Number;
  std::string Text;
  /// An argument of the call, and what it may be.
  unsigned Which = 0;
  Rule Values;

  bool operator<(const Claim &Other) const {
    return std::tie(What, Number, Text, Which, Values) <
           std::tie(Other.What, Other.Number, Other.Text, Other.Which,
                    Other.Values);
  }
};

struct Claims {
  std::map<Claim, std::vector<ReachingDef>> All;

  void add(const Claim &What, ReachingDef By) {
    All[What].push_back(std::move(By));
  }
  void addGap(Gap::Kind What, const llvm::Twine &Text, ReachingDef By = {}) {
    add({Claim::Incomplete, What, Text.str()}, std::move(By));
  }
};

void claimSyscalls(const StockGraph &Graph, Claims &Found);
void claimExecs(const StockGraph &Graph, Claims &Found);
/// The values of selectors, and those that give a power.
void claimArguments(const StockGraph &Graph, Claims &Found);
/// The rules for a filter, from the claims of that kind that hold.
AllowedCalls rulesFrom(const StockGraph &Graph, SyscallSet Syscalls,
                       llvm::ArrayRef<const Claim *> Held);

} // namespace sysweir

#endif
