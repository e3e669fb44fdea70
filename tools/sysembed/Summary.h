// SPDX-License-Identifier: MIT
//
// A policy by the names of its system calls, as people read it.

#ifndef SYSEMBED_SUMMARY_H
#define SYSEMBED_SUMMARY_H

#include "sysweir/Policy.h"
#include <map>
#include <set>

namespace sysembed {

using Names = std::set<std::string>;

struct Summary {
  explicit Summary(const sysweir::Policy &P);

  Names Syscalls;
  size_t Sites = 0;
  /// Those that take their number at run time.
  std::vector<uint64_t> OpenSites;
  /// Without the flow layer there are none.
  std::map<std::string, Names> Transitions;
  /// Over the states. Without the flow layer, anything allowed may be next.
  double MeanNext = 0;
};

Names namesIn(const sysweir::Policy &P, const sysweir::Policy::Row &Row);

} // namespace sysembed

#endif
