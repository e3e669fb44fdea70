// SPDX-License-Identifier: MIT
//
// What the arguments of system calls may be.

#ifndef SYSWEIR_RULES_H
#define SYSWEIR_RULES_H

#include "sysweir/Syscalls.h"
#include <map>
#include <vector>

namespace sysweir {

/// The values whose bits under Mask are those of Value.
struct Rule {
  uint64_t Mask = 0, Value = 0;

  bool overlaps(Rule Other) const {
    return !((Value ^ Other.Value) & Mask & Other.Mask);
  }
  bool covers(Rule Other) const {
    return overlaps(Other) && !(Mask & ~Other.Mask);
  }
  bool operator<(Rule Other) const {
    return std::tie(Value, Mask) < std::tie(Other.Value, Other.Mask);
  }
  bool operator==(Rule Other) const {
    return Mask == Other.Mask && Value == Other.Value;
  }
};

/// An argument must meet one of them.
using Rules = std::vector<Rule>;
/// By the argument's number. One that is absent may be anything.
using ArgumentRules = std::map<unsigned, Rules>;

bool overlaps(const Rules &Some, Rule Other);
/// It errs towards false.
bool covers(const Rules &Wide, const Rules &Narrow);
/// Sorts them, and drops those that add nothing. More than \p Most become the
/// bits that they agree on.
Rules simplify(Rules Some, size_t Most = SIZE_MAX);
/// What either allows, one argument at a time.
ArgumentRules unite(const ArgumentRules &A, const ArgumentRules &B);

/// Some system calls, and what their arguments may be.
struct AllowedCalls {
  Arch Architecture = Arch::X86_64;
  SyscallSet Syscalls;
  /// Only of calls in the set.
  std::map<uint32_t, ArgumentRules> Arguments;
  /// They are for a program with a dynamic loader, which must map code.
  bool LoadsLibraries = false;

  /// Null if it may be anything.
  const Rules *rulesFor(uint32_t Number, unsigned Argument) const;
  bool allows(uint32_t Number, unsigned Argument, Rule Values) const;

  /// No number stands for every call.
  void add(std::optional<uint32_t> Number, const ArgumentRules &With = {});
  void add(const AllowedCalls &Other);
  void remove(uint32_t Number);
  /// Takes these values away from one argument.
  void remove(uint32_t Number, unsigned Argument, Rule Values);
  /// Leaves one argument only what \p Limit allows too.
  void restrict(uint32_t Number, unsigned Argument, const Rules &Limit);
};

} // namespace sysweir

#endif
