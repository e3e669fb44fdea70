// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef SYSWEIR_PASSES_PRIVATEFIELDS_H
#define SYSWEIR_PASSES_PRIVATEFIELDS_H

#include "sysweir/Facts.h"
#include "llvm/IR/InstrTypes.h"

namespace sysweir {

/// Before any optimisation. Returns whether there was anything to mark.
bool markPrivateFields(llvm::Module &M);

/// A statement that hands its operand back, on its way into a private field or
/// out of one.
struct FieldMarker {
  Place Field;
  bool IsStore;
};
/// Makes \p Operand pass through one, into \p Field.
void markAsStored(llvm::Use &Operand, Place Field);
std::optional<FieldMarker> asFieldMarker(const llvm::CallBase &Call);

} // namespace sysweir

#endif
