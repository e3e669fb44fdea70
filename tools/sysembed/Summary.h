// SPDX-License-Identifier: MIT
//
// A policy by the names of its system calls, as people read it.

#ifndef SYSEMBED_SUMMARY_H
#define SYSEMBED_SUMMARY_H

#include "Input.h"
#include <map>
#include <set>

namespace sysembed {

/// The origin and flow layers.
struct Summary {
  explicit Summary(const sysweir::Policy &P);

  Names Syscalls;
  size_t Sites = 0;
  /// The arguments of all states that are no pointers, and those with rules.
  size_t Scalars = 0, ConstrainedScalars = 0;
  /// Those that take their number at run time.
  std::vector<sysweir::Policy::State> OpenSites;
  /// Without the flow layer there are none.
  std::map<std::string, Names> Transitions;
  /// Over the states, each with the mean of its splits. Zero without flow.
  double MeanNext = 0;
  /// All that a thread in each can ever call. None without the flow layer.
  std::vector<sysweir::AllowedCalls> Phases;
};

/// The set layer: what all the filters of a file allow together.
struct SetSummary {
  SetSummary(sysweir::Arch A, llvm::ArrayRef<sysweir::Filter> Filters);
  bool onlyLogs() const { return Actions == Names{"log"}; }

  sysweir::SyscallSet Numbers;
  Names Syscalls;
  /// Those of them that it allows with some arguments only.
  Names Conditional;
  /// What it may do to a call instead: kill, trap, errno or log.
  Names Actions;
};

/// What a user should know of a program that may make these calls.
std::vector<std::string> hazardsOf(const Names &Syscalls, bool HasExecFilter,
                                   bool HasSites);

std::string describeStep(Input &File, const sysweir::Step &S);

/// The warning about an instruction that may make any call.
std::string describeOpenSite(Input &File, const sysweir::Policy &P,
                             const sysweir::Policy::State &Open);

/// "set", if \p WithSet, and the names of \p Layers.
std::vector<std::string> layerNames(bool WithSet, uint32_t Layers);

/// The first few, and how many more.
std::string abridged(const Names &Syscalls);

Names namesIn(const sysweir::AllowedCalls &Calls);
Names namesIn(const sysweir::Policy &P, const sysweir::Policy::Row &Row);

} // namespace sysembed

#endif
