// SPDX-License-Identifier: MIT
//
// The front end without facts: a module's code, decoded as it is asked for.

#ifndef SYSWEIR_LIB_LIFT_STOCK_STOCKMODULE_H
#define SYSWEIR_LIB_LIFT_STOCK_STOCKMODULE_H

#include "load/Scope.h"
#include "llvm/ADT/BitVector.h"
#include <mutex>
#include <set>

namespace sysweir {

/// On x86-64 the kernel turns a call into that page into a system call.
constexpr bool isInVsyscallPage(uint64_t Address) {
  return Address >> 12 == 0xffffffffff600;
}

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
    /// To where the unwinder may go for this routine.
    Resume,
    /// To a window onto code that an indirect jump may lead to.
    IntoWindow,
  };
  /// As From: no one instruction.
  static constexpr uint64_t Nowhere = INT64_MAX;
  uint64_t From, To;
  Kind What;
  uint8_t Size = 8;

  bool isTransfer() const { return What < Address; }
};

/// A function, its cold part, or what control reaches from some address that
/// no table describes.
struct Routine {
  uint64_t Entry;
  /// It holds all the instructions.
  Range Extent;
  /// For each byte of the extent.
  llvm::BitVector StartsInstruction;
  std::vector<Xref> Xrefs;
  std::vector<uint64_t> Sites;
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
};

/// The places past a routine's entry that other code or data leads to.
struct SideEntries {
  std::set<uint64_t> Jumped, Pointed;

  bool operator<(const SideEntries &Other) const {
    return std::tie(Jumped, Pointed) < std::tie(Other.Jumped, Other.Pointed);
  }
};

/// A function, decoded straight through with no regard to its jumps.
struct LinearSweep {
  llvm::BitVector StartsInstruction;
  /// Sorted: those that it takes.
  std::vector<uint64_t> Addresses;
};

class LazyFunction;

class StockModule final : public Module {
public:
  StockModule();
  ~StockModule() override;

  /// The routine that control enters at \p Address, which must be code.
  const Routine &routineAt(uint64_t Address);
  /// All that may be code in a part of a stretch that no table describes.
  const Routine &windowAt(uint64_t Address);
  LazyFunction &functionOf(const Routine &Body, const SideEntries &Entries);
  /// Of a described extent.
  const LinearSweep &linearSweepOf(Range Extent);
  /// False only if a call to \p Address, or through that slot, never does.
  bool mayReturn(uint64_t Address);

private:
  void findCallTargets();
  Range extentOfUndescribed(uint64_t Address);

  /// For what follows.
  std::recursive_mutex Lock;
  llvm::DenseMap<uint64_t, std::unique_ptr<Routine>> Routines, Windows;
  std::map<std::pair<const Routine *, SideEntries>,
           std::unique_ptr<LazyFunction>>
      Functions;
  llvm::DenseMap<uint64_t, std::unique_ptr<LinearSweep>> LinearSweeps;
  llvm::DenseMap<uint64_t, bool> Returning;
  std::optional<std::vector<uint64_t>> CallTargets;
};

/// Every module of a scope is one.
inline StockModule &codeOf(const Loaded &In) {
  return static_cast<StockModule &>(*In.File);
}

struct Bounds {
  Range Extent;
  /// When to try as code all that control is not seen to reach.
  enum Rule : uint8_t { Always, IfItJumpsIndirectly, Never } TriesAll;
  /// An arbitrary part of something longer.
  bool IsWindow = false;
};

Routine sweep(StockModule &File, uint64_t Entry, Bounds Within);

} // namespace sysweir

#endif
