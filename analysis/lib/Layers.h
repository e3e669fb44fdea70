// SPDX-License-Identifier: MIT
//
// Origin and flow for a program whose files an extraction has found.

#ifndef SYSWEIR_LIB_LAYERS_H
#define SYSWEIR_LIB_LAYERS_H

#include "solve/reachability/Pruning.h"
#include "solve/reachability/StockGraph.h"

namespace sysweir {

/// What an extraction has worked out, and has not put into its result.
struct Findings {
  const Root &System;
  const StockGraph &Graph;
  const Pruning &Paths;
  std::vector<Definition> LookedUp;
  /// With every call that a look-up may lead to.
  const Extraction &Widest;
};

/// \p Result has the program's set and its gaps, and gets its layers.
void findLayers(const Findings &Found, const ExtractionOptions &Options,
                Extraction &Result);

} // namespace sysweir

#endif
