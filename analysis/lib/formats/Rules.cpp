// SPDX-License-Identifier: MIT

#include "sysweir/Rules.h"
#include "llvm/ADT/STLExtras.h"
#include <linux/sysweir.h>

using namespace llvm;

namespace sysweir {

bool overlaps(const Rules &Some, Rule Other) {
  return any_of(Some, [&](Rule R) { return R.overlaps(Other); });
}

bool covers(const Rules &Wide, const Rules &Narrow) {
  return all_of(Narrow, [&](Rule Inner) {
    return any_of(Wide, [&](Rule Outer) { return Outer.covers(Inner); });
  });
}

Rules simplify(Rules Some, size_t Most) {
  sort(Some);
  Some.erase(unique(Some), Some.end());
  Rules Kept;
  for (Rule R : Some)
    if (none_of(Some, [&](Rule O) { return !(O == R) && O.covers(R); }))
      Kept.push_back(R);
  if (Kept.size() <= Most)
    return Kept;
  Rule Common = Kept[0];
  for (Rule R : Kept)
    Common.Mask &= R.Mask & ~(R.Value ^ Kept[0].Value);
  return {{Common.Mask, Common.Value & Common.Mask}};
}

ArgumentRules unite(const ArgumentRules &A, const ArgumentRules &B) {
  if (A == B)
    return A;
  ArgumentRules Either;
  for (auto [Argument, Both] : A) {
    if (!B.count(Argument))
      continue;
    append_range(Both, B.at(Argument));
    Both = simplify(std::move(Both), SYSFLOW_MAX_CHOICES);
    if (!covers(Both, {Rule()}))
      Either[Argument] = std::move(Both);
  }
  return Either;
}

const Rules *AllowedCalls::rulesFor(uint32_t Number, unsigned Argument) const {
  auto Own = Arguments.find(Number);
  return Own != Arguments.end() && Own->second.count(Argument)
             ? &Own->second.at(Argument)
             : nullptr;
}

bool AllowedCalls::allows(uint32_t Number, unsigned Argument,
                          Rule Values) const {
  const Rules *Own = rulesFor(Number, Argument);
  return Syscalls.count(Number) && (!Own || overlaps(*Own, Values));
}

void AllowedCalls::add(std::optional<uint32_t> Number,
                       const ArgumentRules &With) {
  if (!Number) {
    for (const Syscall &Any : allSyscalls(Architecture))
      add(Any.Number);
    return;
  }
  ArgumentRules &Own = Arguments[*Number];
  Own = Syscalls.insert(*Number).second ? With : unite(Own, With);
  if (Own.empty())
    Arguments.erase(*Number);
}

void AllowedCalls::add(const AllowedCalls &Other) {
  for (uint32_t Number : Other.Syscalls)
    add(Number, Other.Arguments.count(Number) ? Other.Arguments.at(Number)
                                              : ArgumentRules());
  LoadsLibraries |= Other.LoadsLibraries;
}

void AllowedCalls::remove(uint32_t Number) {
  Syscalls.erase(Number);
  Arguments.erase(Number);
}

void AllowedCalls::remove(uint32_t Number, unsigned Argument, Rule Values) {
  if (!allows(Number, Argument, Values))
    return;
  Rules Others;
  for (uint64_t Bits = Values.Mask; Bits; Bits &= Bits - 1)
    Others.push_back({Bits & -Bits, Bits & -Bits & ~Values.Value});
  restrict(Number, Argument, Others);
}

void AllowedCalls::restrict(uint32_t Number, unsigned Argument,
                            const Rules &Limit) {
  if (!Syscalls.count(Number) || covers(Limit, {Rule()}))
    return;
  const Rules *Own = rulesFor(Number, Argument);
  Rules Both;
  for (Rule Old : Own ? *Own : Rules{Rule()})
    for (Rule New : Limit)
      if (Old.overlaps(New))
        Both.push_back({Old.Mask | New.Mask, Old.Value | New.Value});
  Arguments[Number][Argument] = simplify(std::move(Both));
}

} // namespace sysweir
