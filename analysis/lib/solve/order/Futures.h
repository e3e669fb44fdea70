// SPDX-License-Identifier: MIT
//
// An estimate of all that a thread can still do, and the choice of phases by
// it. It decides only how tight a policy is: a phase's region is worked out
// apart.

#ifndef SYSWEIR_LIB_SOLVE_ORDER_FUTURES_H
#define SYSWEIR_LIB_SOLVE_ORDER_FUTURES_H

#include "solve/order/Arguments.h"
#include "solve/order/Region.h"
#include "solve/order/Skeleton.h"

namespace sysweir {

/// A bit for each of a program's calls, and for each power.
using Future = llvm::BitVector;

class Futures {
public:
  Futures(const Skeleton &Bones, const Arguments &Known, Arch A);

  const Order &ever() const { return *Ever; }
  /// For what follows.
  void restrictTo(const Regions &Parts, const Region &Phase);
  const Future &whole() const { return Whole; }
  /// Of a thread at one of them. None if it will not wait again, and so will
  /// soon have ended.
  std::optional<Future> of(llvm::ArrayRef<Skeleton::Position> Positions,
                           bool HasPeers) const;

  /// Whether a phase for \p Narrow is worth having, beside one for \p Wide.
  bool shedsEnough(const Future &Wide, const Future &Narrow) const;
  /// Up to \p Most futures for new phases, each of which holds some of \p Seen.
  /// The smallest come first, as a server spends its life in those.
  std::vector<Future> choose(std::vector<Future> Seen,
                             llvm::ArrayRef<Future> Planned, size_t Most) const;

private:
  const Skeleton &Bones;
  std::vector<Future> Marks, Own;
  Future Critical, Waiting, Whole;
  /// What handlers do: in a lone thread, and in one with peers.
  std::array<Future, 2> Always;
  std::optional<Order> Ever;
};

} // namespace sysweir

#endif
