// SPDX-License-Identifier: MIT

#include "ir/Value.h"
#include "llvm/Support/MathExtras.h"
#include <numeric>

using namespace llvm;

namespace sysweir {

/// On either side of zero.
static constexpr uint64_t SmallNumbers = 1024;

static uint64_t magnitude(uint64_t Number) {
  return static_cast<int64_t>(Number) < 0 ? -Number : Number;
}

/// The largest number known to divide \p V; zero if it is zero.
static uint64_t divisor(const Value &V) {
  if (V.What == Value::Unknown)
    return V.Stride;
  if (!V.isConstants() || V.Set->IsData)
    return 1;
  uint64_t Common = 0;
  for (uint64_t Number : V.Set->Constants)
    Common = std::gcd(Common, magnitude(Number));
  return Common;
}

static uint32_t asStride(uint64_t Divisor) {
  return isUInt<16>(Divisor) ? Divisor : 1;
}

static Value multipleOf(uint64_t Divisor) {
  return {Value::Unknown, std::max(asStride(Divisor), 1U)};
}

/// Small numbers and the registers on entry, which all domains share.
static const Choices *commonSet(uint64_t Index) {
  static const std::vector<Choices> All = [] {
    std::vector<Choices> Sets;
    Sets.reserve(2 * SmallNumbers + StackedArgument + 1);
    for (uint64_t Number = 0; Number < 2 * SmallNumbers; ++Number)
      Sets.push_back({{Number - SmallNumbers}});
    for (Reg R = 0; R <= StackedArgument; ++R)
      Sets.push_back({{}, regBit(R)});
    return Sets;
  }();
  return &All[Index];
}

Value ValueDomain::known(Choices Set) {
  sort(Set.Constants);
  Set.Constants.erase(unique(Set.Constants), Set.Constants.end());
  if (Set.Constants.size() > MaxConstants)
    return {};
  if (!Set.IsData && !Set.Registers && Set.Constants.size() == 1)
    return constant(Set.Constants[0]);
  if (!Set.IsData && has_single_bit(Set.Registers) && Set.Constants.empty())
    return entryRegister(countr_zero(Set.Registers));
  return {Value::Known, 1, 0, &*Sets.insert(std::move(Set)).first};
}

Value ValueDomain::constant(uint64_t Number) {
  if (Number + SmallNumbers < 2 * SmallNumbers)
    return {Value::Known, 1, 0, commonSet(Number + SmallNumbers)};
  // The numbers that a DenseMap reserves are small.
  const Choices *&Set = Constants[Number];
  if (!Set)
    Set = &Singles.emplace_front(Choices{{Number}});
  return {Value::Known, 1, 0, Set};
}

Value ValueDomain::entryRegister(Reg R) {
  return {Value::Known, 1, 0, commonSet(2 * SmallNumbers + R)};
}

Value ValueDomain::join(const Value &A, const Value &B) {
  if (A == B)
    return A;
  if (A.Set && B.Set &&
      (A.What == B.What || !(A.Set->Registers | B.Set->Registers))) {
    Choices Both = *A.Set;
    append_range(Both.Constants, B.Set->Constants);
    Both.Registers |= B.Set->Registers;
    Both.IsData |= B.Set->IsData;
    Value Result = known(std::move(Both));
    if (Result.Set && (A.What == Value::LowByte || B.What == Value::LowByte))
      Result.What = Value::LowByte;
    return Result;
  }
  if (A.isAtMostOffset() && B.isAtMostOffset() && B.Offset <= A.Offset)
    return {Value::FrameOrBelow, 1, A.Offset};
  if (A.isOnStack() && B.isOnStack())
    return {std::max({A.What, B.What, Value::Stack})};
  if (A.What == Value::Table && B.What == Value::Table &&
      *A.Extent == *B.Extent) {
    Value Result = A;
    Result.Stride =
        asStride(std::gcd(std::gcd(A.Stride, B.Stride),
                          magnitude(uint64_t(A.Offset) - B.Offset)));
    return Result;
  }
  return multipleOf(std::gcd(divisor(A), divisor(B)));
}

Value ValueDomain::widen(const Value &V) {
  return V.Set ? multipleOf(divisor(V)) : V;
}

static uint64_t apply(Operation::Kind What, uint64_t A, uint64_t B) {
  switch (What) {
  case Operation::Add:
    return A + B;
  case Operation::Subtract:
    return A - B;
  case Operation::Multiply:
    return A * B;
  case Operation::And:
    return A & B;
  case Operation::Or:
    return A | B;
  default:
    return A ^ B;
  }
}

static bool isPointer(const Value &V) {
  return V.isOnStack() || V.What == Value::Table;
}

static bool isIdentity(Operation::Kind What, const Value &V) {
  return What != Operation::And &&
         V.constant() == uint64_t(What == Operation::Multiply);
}

static Value movePointer(Operation::Kind What, Value Pointer, const Value &By) {
  bool IsOffset = What == Operation::Add || What == Operation::Subtract;
  if (std::optional<uint64_t> Step = By.constant(); Step && IsOffset) {
    // AArch64 ignores the top byte of an address.
    if (Pointer.isOnStack() && !isInt<48>(int64_t(*Step)))
      return {Value::Stack};
    if (Pointer.isAtMostOffset() || Pointer.What == Value::Table)
      Pointer.Offset = static_cast<int64_t>(apply(What, Pointer.Offset, *Step));
    return Pointer;
  }
  // A compiler adds to an aligned address in this way, as the ABI aligns
  // frames.
  constexpr uint64_t StackAlignment = 16;
  if (std::optional<uint64_t> Bits = By.constant();
      Pointer.What == Value::Frame && What == Operation::Or && Bits &&
      *Bits < StackAlignment)
    return Value::frame(Pointer.Offset | int64_t(*Bits));
  if (Pointer.isOnStack() && What == Operation::And)
    return {std::max(Pointer.What, Value::Stack)};
  if (Pointer.isOnStack() && IsOffset)
    return {Value::StackArray};
  if (What == Operation::And)
    return {Value::Rounded, 1, 0, nullptr, Pointer.Extent};
  if (!IsOffset)
    return {};
  Pointer.Stride = asStride(std::gcd(Pointer.Stride, divisor(By)));
  return Pointer;
}

Value ValueDomain::binary(Operation::Kind What, const Value &A,
                          const Value &B) {
  bool Commutes = What != Operation::Subtract;
  if (isIdentity(What, B))
    return A;
  if (Commutes && isIdentity(What, A))
    return B;
  // What a small mask leaves of an address is a number.
  bool IsCut = What == Operation::And && B.constant() &&
               int64_t(*B.constant()) >= 0 && isUInt<31>(*B.constant());
  if (isPointer(A) != isPointer(B) && (isPointer(A) || Commutes) && !IsCut)
    return isPointer(A) ? movePointer(What, A, B) : movePointer(What, B, A);

  if (A.constant() && B.constant())
    return constant(apply(What, *A.constant(), *B.constant()));
  if (A.isConstants() && B.isConstants() &&
      A.Set->Constants.size() * B.Set->Constants.size() <= MaxConstants) {
    Choices Results{{}, 0, A.Set->IsData || B.Set->IsData};
    for (uint64_t Left : A.Set->Constants)
      for (uint64_t Right : B.Set->Constants)
        Results.Constants.push_back(apply(What, Left, Right));
    return known(std::move(Results));
  }

  std::optional<uint64_t> Mask = B.constant();
  if (What == Operation::Or && Mask == UINT64_MAX)
    return B;
  if (What == Operation::And && Mask && *Mask <= 0xff &&
      A.What == Value::LowByte)
    return binary(What, extend(A, 1, false), B);
  // A condition, as a bit or a few.
  if (What == Operation::And && Mask && popcount(*Mask) <= 3) {
    Choices Subsets{{0}};
    for (uint64_t Bits = *Mask; Bits; Bits = (Bits - 1) & *Mask)
      Subsets.Constants.push_back(Bits);
    return known(std::move(Subsets));
  }
  if (What == Operation::Multiply)
    return multipleOf(SaturatingMultiply(divisor(A), divisor(B)));
  if (What == Operation::Add || What == Operation::Subtract)
    return multipleOf(std::gcd(divisor(A), divisor(B)));
  return {};
}

static uint64_t relations(uint64_t A, uint64_t B, unsigned Size) {
  A <<= 64 - 8 * Size;
  B <<= 64 - 8 * Size;
  return (A == B) * Equal | (A < B) * Below | (int64_t(A) < int64_t(B)) * Less |
         (int64_t(A - B) < 0) * Negative;
}

Value ValueDomain::judge(const Operation &Step, const Value &A,
                         const Value &B) {
  if (!A.isConstants() || !B.isConstants() || A.Set->IsData || B.Set->IsData ||
      A.Set->Constants.size() * B.Set->Constants.size() > MaxConstants)
    return {};
  Choices Results;
  for (uint64_t Left : A.Set->Constants)
    for (uint64_t Right : B.Set->Constants)
      Results.Constants.push_back(Step.What == Operation::Compare
                                      ? relations(Left, Right, Step.Size)
                                      : Right >> Left % 16 & 1);
  return known(std::move(Results));
}

Value ValueDomain::extend(const Value &V, unsigned Size, bool IsSigned) {
  if (Size >= 8)
    return V;
  if (Size == 4 &&
      (V.What == Value::Unknown || V.Extent || V.What == Value::LowByte))
    return V;
  if (!V.Set || (V.Set->Registers && Size < 4) ||
      (V.What == Value::LowByte && Size > 1))
    return {};

  if (V.Set->Constants.empty() ||
      (V.What == Value::Known && !(V.Set->Constants.back() >> (8 * Size - 1))))
    return {Value::Known, 1, 0, V.Set};
  Choices Extended = *V.Set;
  for (uint64_t &Number : Extended.Constants)
    Number = IsSigned ? SignExtend64(Number, 8 * Size)
                      : Number & maskTrailingOnes<uint64_t>(8 * Size);
  return known(std::move(Extended));
}

Value ValueDomain::setLowByte(const Value &Whole, const Value &Byte) {
  Value Low = extend(Byte, 1, false);
  if (!Low.isConstants())
    return {};
  if (Whole.isConstants())
    return binary(Operation::Or,
                  binary(Operation::And, Whole, constant(~uint64_t(0xff))),
                  Low);
  Low.What = Value::LowByte;
  return Low;
}

} // namespace sysweir
