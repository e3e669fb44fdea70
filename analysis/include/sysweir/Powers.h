// SPDX-License-Identifier: MIT
//
// What system calls let a program do, and how to take that away.

#ifndef SYSWEIR_POWERS_H
#define SYSWEIR_POWERS_H

#include "sysweir/Rules.h"
#include <cerrno>

namespace sysweir {

/// A call that gives a power, if one argument has certain bits.
struct Grant {
  llvm::StringRef Power;
  uint32_t Number;
  unsigned Argument = 0;
  /// No mask if it gives the power whatever its arguments.
  Rule When;

  /// In place of a power it has the name of a socket family.
  bool isFamily() const { return When.Mask == UINT32_MAX; }
  /// What it fails with, if it is denied.
  int error() const { return isFamily() ? EAFNOSUPPORT : EPERM; }
};

std::vector<Grant> allGrants(Arch A, bool LoadsLibraries);
std::set<std::string> powersOf(const AllowedCalls &Calls);
/// Names like AF_UNIX. None if it may open any.
std::optional<std::set<std::string>> socketFamilies(const AllowedCalls &Calls);
/// By number.
llvm::ArrayRef<llvm::StringLiteral> allSocketFamilies();

/// It keeps its flags behind a pointer, and libc falls back on ENOSYS.
bool hasFallback(Arch A, uint32_t Number);

/// An argument that chooses what its call does, so that each value counts.
struct Selector {
  uint32_t Number;
  unsigned Argument;
};
/// Those that a filter constrains, besides the ones that give powers.
std::vector<Selector> filteredSelectors(Arch A);
bool isSelector(Arch A, uint32_t Number, unsigned Argument);

/// Drops the rules that a filter should not have, as it outlives the code that
/// they are from: all but the selectors, and the powers that they withhold.
AllowedCalls coarsen(const AllowedCalls &Exact);

/// The grants behind the name of a power or a socket family, or one without a
/// power for a call's.
llvm::Expected<std::vector<Grant>> parseGrants(Arch A, bool LoadsLibraries,
                                               llvm::StringRef Name);
/// Of lists with commas. It refuses what cannot safely fail.
llvm::Expected<std::vector<Grant>>
parseDenial(Arch A, bool LoadsLibraries, llvm::ArrayRef<llvm::StringRef> Lists);
void withhold(AllowedCalls &Calls, const Grant &G);

} // namespace sysweir

#endif
