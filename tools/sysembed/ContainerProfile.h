// SPDX-License-Identifier: MIT

#ifndef SYSEMBED_CONTAINERPROFILE_H
#define SYSEMBED_CONTAINERPROFILE_H

#include "PolicyFile.h"
#include "llvm/Support/JSON.h"

namespace sysembed {

/// A seccomp profile for a container runtime.
class ContainerProfile {
public:
  /// \p Action is for what is not in \p Calls, unless it is \p Denied.
  ContainerProfile(sysweir::AllowedCalls Calls,
                   llvm::ArrayRef<sysweir::Grant> Denied,
                   llvm::StringRef Action);

  /// Refuses what the runtime's default profile does, as this one takes its
  /// place. Returns the calls that it takes out.
  Names keepWithinDefault();

  const sysweir::AllowedCalls &allowed() const { return Calls; }
  std::string asOci() const;
  std::string asKubernetes(llvm::StringRef Name) const;

private:
  /// By argument. All must hold.
  using Conditions = std::map<unsigned, sysweir::Rule>;
  struct Entry {
    Names Calls;
    /// Zero to allow them.
    int Errno = 0;
    Conditions When;
  };

  uint32_t number(llvm::StringRef Name) const {
    return *sysweir::syscallNumber(Calls.Architecture, Name);
  }

  void refuse(const sysweir::Grant &G);
  void limitSocket();
  void limitPersonality();
  /// The first has the calls that are allowed whatever their arguments.
  std::vector<Entry> entries() const;
  static llvm::json::Value encode(const Entry &E);

  sysweir::AllowedCalls Calls;
  llvm::StringRef Action;
  /// By call, argument and values, the error.
  std::map<std::tuple<uint32_t, unsigned, sysweir::Rule>, int> Refused;
};

} // namespace sysembed

#endif
