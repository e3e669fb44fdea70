// SPDX-License-Identifier: MIT

#ifndef SYSEMBED_CONTAINERPROFILE_H
#define SYSEMBED_CONTAINERPROFILE_H

#include "PolicyFile.h"
#include "llvm/Support/JSON.h"

namespace sysembed {

/// A seccomp profile for a container runtime.
class ContainerProfile {
public:
  /// \p Action is for the calls that are not in \p Calls.
  ContainerProfile(sysweir::Arch A, const Names &Calls, llvm::StringRef Action);

  /// Refuses what the runtime's default profile does, as this one takes its
  /// place. Returns the calls that it takes out.
  Names keepWithinDefault();

  std::string asOci() const;
  std::string asKubernetes(llvm::StringRef Name) const;

private:
  /// On the first argument.
  struct Condition {
    llvm::StringRef Operator;
    uint64_t Value, ValueTwo = 0;
  };
  struct Rule {
    Names Calls;
    /// Zero to allow them.
    int Errno = 0;
    std::optional<Condition> When;
  };

  void limitClone();
  void limitSocket();
  void limitPersonality();
  static llvm::json::Object encode(const Rule &R);

  sysweir::Arch Architecture;
  llvm::StringRef Action;
  Names Allowed;
  std::vector<Rule> Exceptions;
};

} // namespace sysembed

#endif
