// SPDX-License-Identifier: MIT
//
// The contents of a .filter section. <linux/sysweir.h> defines the encoding.

#ifndef SYSWEIR_FILTER_H
#define SYSWEIR_FILTER_H

#include "sysweir/Bpf.h"
#include <linux/sysweir.h>
#include <variant>

namespace sysweir {

struct Xfilter {
  SyscallSet Allowed;
  /// XFILTER_ACTION_*.
  uint32_t Action;
};

struct Filter {
  std::variant<Xfilter, BpfProgram> Rules;
  /// Leaves the store-bypass mitigation off.
  bool SpecAllow = false;
  /// It allows all but a few calls.
  bool IsDenial = false;
};

/// The SECCOMP_RET_* value that does what an XFILTER_ACTION_* does.
uint32_t seccompResult(uint32_t XfilterAction);

/// As for a program, whichever type the filter has.
std::set<uint32_t> possibleActions(const Filter &F, Arch A, uint32_t Number);

/// With some arguments at least, or so that libc falls back on another.
bool mayAllow(const Filter &F, Arch A, uint32_t Number);
/// Takes from \p Calls what the filter refuses: calls, the values that give
/// powers, and those of selectors.
void narrow(AllowedCalls &Calls, const Filter &F);

llvm::Expected<Filter> makeDenial(Arch A, llvm::ArrayRef<Grant> Denied);

/// Fails if the filters are past one of the kernel's limits.
llvm::Expected<std::vector<uint8_t>>
encodeFilters(Arch A, llvm::ArrayRef<Filter> Filters);
llvm::Expected<std::vector<Filter>> decodeFilters(Arch A, Bytes Section);

} // namespace sysweir

#endif
