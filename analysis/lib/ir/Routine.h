// SPDX-License-Identifier: MIT
//
// A function's instructions, before anyone needs them as blocks. Addresses are
// offsets in its module.

#ifndef SYSWEIR_LIB_IR_ROUTINE_H
#define SYSWEIR_LIB_IR_ROUTINE_H

#include "formats/Sorted.h"
#include "ir/CompiledCode.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"
#include <set>

namespace sysweir {

/// How an instruction leads to other code, or to data.
struct Xref {
  enum Kind : uint8_t {
    Call,
    /// Also where code runs on past its end: From is then that end.
    Jump,
    /// To is a slot of the global offset table.
    CallThroughSlot,
    JumpThroughSlot,
    Address,
    /// Reads or writes Size bytes, among them a pointer.
    Access,
    /// To is the index of one of the linker's references.
    Relocated,
    /// To a landing pad, and to what else the unwinder uses for this routine.
    Pad,
    Unwind,
    /// To a window onto code that an indirect jump may lead to.
    IntoWindow,
    /// These stay in the routine: by a way that the bytes do not show, and from
    /// anywhere.
    Case,
    Label,
  };
  /// As From: no one instruction.
  static constexpr uint64_t Nowhere = INT64_MAX;
  uint64_t From, To;
  Kind What;
  uint8_t Size = 8;

  bool isTransfer() const { return What < Address; }
};

/// A function, its cold part, or what control reaches from some other address.
struct Routine {
  uint64_t Entry;
  /// It holds all the instructions.
  Range Extent;
  const CompiledCode *Compiled = nullptr;
  bool Returns = false;
  /// For each byte of the extent: an instruction starts there, and control may
  /// pass from that to the next.
  llvm::BitVector StartsInstruction, GoesOn;
  /// Sorted.
  std::vector<Xref> Xrefs;
  std::vector<uint64_t> Sites;
  /// It has a jump of which no fact tells.
  bool JumpsIndirectly = false;
  /// Control would surely meet what is no instruction, or leave the code.
  bool GoesAstray = false;
  /// The first that uses the 32-bit ABI, or zero.
  uint64_t ForeignSite = 0;
  /// One that has an address in the vsyscall page, or zero.
  uint64_t VsyscallSite = 0;

  bool hasInstructionAt(uint64_t Address) const {
    return Extent.contains(Address) &&
           StartsInstruction.test(Address - Extent.Begin);
  }
  llvm::ArrayRef<Xref> xrefsFrom(uint64_t At) const {
    return itemsIn(Xrefs, {At, At + 1}, &Xref::From);
  }
  bool hasFactsAt(uint64_t Address) const {
    return Compiled && Compiled->covers(Address);
  }
  bool storesInto(Place Field) const {
    return Compiled && Compiled->storesInto(Field);
  }
};

/// The places past a routine's entry that other code or data leads to.
struct SideEntries {
  std::set<uint64_t> Jumped, Pointed;

  bool operator<(const SideEntries &Other) const {
    return std::tie(Jumped, Pointed) < std::tie(Other.Jumped, Other.Pointed);
  }
};

} // namespace sysweir

#endif
