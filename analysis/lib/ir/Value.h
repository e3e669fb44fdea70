// SPDX-License-Identifier: MIT
//
// What is known about a register or a stack slot: enough to follow a system
// call number, and the stack pointer.

#ifndef SYSWEIR_LIB_IR_VALUE_H
#define SYSWEIR_LIB_IR_VALUE_H

#include "sysweir/Facts.h"
#include "target/Target.h"
#include "llvm/ADT/DenseMap.h"
#include <forward_list>
#include <set>

namespace sysweir {

/// More than there are system calls.
inline constexpr size_t MaxConstants = 512;

/// Whether \p Number is an address in a module that is taken to be at \p Base.
constexpr bool isNear(uint64_t Base, uint64_t Number) {
  constexpr uint64_t Reach = uint64_t(1) << 39;
  return Base && Number - Base + Reach < 2 * Reach;
}

/// One of some constants, or of some registers as they were on entry. Of a
/// register only the low 32 bits are vouched for; no more of a number counts.
struct Choices {
  /// Sorted, without duplicates.
  std::vector<uint64_t> Constants;
  uint64_t Registers = 0;
  /// They come from data that a tool may patch after the link, such as a
  /// built-in configuration, or from an address, so they decide no branch.
  bool IsData = false;

  bool operator<(const Choices &Other) const {
    return std::tie(Registers, IsData, Constants) <
           std::tie(Other.Registers, Other.IsData, Other.Constants);
  }
};

struct Value {
  enum Kind : uint8_t {
    /// Some multiple of Stride.
    Unknown,
    /// One of Set.
    Known,
    /// The low byte is one of Set.
    LowByte,
    /// Offset from the stack pointer that the caller had before its call.
    Frame,
    /// There or deeper, as the stack pointer is in a loop that probes.
    FrameOrBelow,
    /// Somewhere on this stack.
    Stack,
    /// The same, but by a distance computed at run time: inside an array.
    StackArray,
    /// The address Offset plus some multiple of Stride, in Extent unless that
    /// is empty.
    Table,
    /// An address in Extent, with some of its bits cleared.
    Rounded,
  };
  Kind What = Unknown;
  uint32_t Stride = 1;
  int64_t Offset = 0;
  const Choices *Set = nullptr;
  const Range *Extent = nullptr;

  static Value frame(int64_t Offset) { return {Frame, 1, Offset}; }
  static Value table(uint64_t Address, const Range &Extent) {
    return {Table, 0, int64_t(Address), nullptr, &Extent};
  }

  bool isConstants() const { return What == Known && !Set->Registers; }
  std::optional<uint64_t> constant() const {
    if (!isConstants() || Set->Constants.size() != 1 || Set->IsData)
      return std::nullopt;
    return Set->Constants[0];
  }
  bool isAtMostOffset() const { return What == Frame || What == FrameOrBelow; }
  bool isOnStack() const {
    return isAtMostOffset() || What == Stack || What == StackArray;
  }
  bool operator==(const Value &Other) const {
    return std::tie(What, Stride, Offset, Set, Extent) ==
           std::tie(Other.What, Other.Stride, Other.Offset, Other.Set,
                    Other.Extent);
  }
  bool operator!=(const Value &Other) const { return !(*this == Other); }
};

/// Arithmetic on values. Equal sets are one object, which it owns.
class ValueDomain {
public:
  Value known(Choices Set);
  Value constant(uint64_t Number);
  static Value entryRegister(Reg R);

  /// \p A is the earlier one: a bound that \p B would raise is given up.
  Value join(const Value &A, const Value &B);
  /// Gives up a set that keeps growing around a loop.
  static Value widen(const Value &V);
  Value binary(Operation::Kind What, const Value &A, const Value &B);
  /// Compare and Decide.
  Value judge(const Operation &Step, const Value &A, const Value &B);
  Value extend(const Value &V, unsigned Size, bool IsSigned);
  Value setLowByte(const Value &Whole, const Value &Byte);

private:
  std::set<Choices> Sets;
  /// Those of one constant, which are most.
  std::forward_list<Choices> Singles;
  llvm::DenseMap<uint64_t, const Choices *> Constants;
};

} // namespace sysweir

#endif
