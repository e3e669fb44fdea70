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
};

/// A layer that cannot be given is an error.
llvm::Expected<Layers> chooseLayers(Policies &Source, Input &File,
                                    const Arguments &Args);

} // namespace sysembed

#endif
