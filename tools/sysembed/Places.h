// SPDX-License-Identifier: MIT
//
// Names for the addresses of a policy, which may lie in a library.

#ifndef SYSEMBED_PLACES_H
#define SYSEMBED_PLACES_H

#include "Input.h"

namespace sysembed {

/// The function and the source line, as far as the file says.
std::string placeIn(Input &File, uint64_t Address);

class Places {
public:
  Places(const sysweir::Root &System, Input &Program, const sysweir::Policy &P)
      : System(System), Program(Program), P(P) {}

  /// For an address of \p Library's own, or of the program's if that is empty.
  /// None if the policy does not have it.
  std::optional<uint64_t> addressOf(llvm::StringRef Library,
                                    uint64_t Own) const;
  std::string describe(uint64_t Address);
  /// False for a word that is known to follow no call.
  bool mayBeReturnAddress(uint64_t Address);

private:
  /// Null if it is missing, or in another build.
  Input *open(const sysweir::Policy::Module &Library);

  const sysweir::Root &System;
  Input &Program;
  const sysweir::Policy &P;
  std::map<uint64_t, std::unique_ptr<Input>> Opened;
};

} // namespace sysembed

#endif
