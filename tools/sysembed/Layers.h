// SPDX-License-Identifier: MIT
//
// What embed's --layers asks for.

#ifndef SYSEMBED_LAYERS_H
#define SYSEMBED_LAYERS_H

#include "Policies.h"

namespace sysembed {

struct Layers {
  bool HasSet = false;
  /// A .sysflow section. Empty if none is wanted, or the program has its own.
  std::vector<uint8_t> NewPolicy;
  /// What its link has added no longer holds.
  bool ReplacesPolicy = false;
  /// The section that says which could not be given, and why.
  std::string Dropped;
  /// The program's own set, if that was found on the way.
  std::optional<SetPolicy> Own;
};

/// A layer that cannot be given is an error, unless --fallback allows it.
llvm::Expected<Layers> chooseLayers(Policies &Source, Input &File,
                                    const Arguments &Args);

} // namespace sysembed

#endif
