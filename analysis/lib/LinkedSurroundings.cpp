// SPDX-License-Identifier: MIT

#include "LinkedSurroundings.h"
#include "Musl.h"

using namespace llvm;

namespace sysweir {

void LinkedSurroundings::forEachInstruction(const Block &B,
                                            Consumer Use) const {
  for (uint64_t Address = B.Code.Begin; Address < B.Code.End;) {
    uint64_t Next = Address + Machine.decode(Address).Size;
    ArrayRef<Layout::Reference> Relocations = Map.referencesIn({Address, Next});
    Use(Machine.effects(Address),
        Relocations.size() == 1 ? Relocations.data() : nullptr);
    Address = Next;
  }
}

Value LinkedSurroundings::read(ValueDomain &Domain, const Value &Address,
                               unsigned Size) const {
  return Address.What == Value::Table ? Domain.readTable(Map, Address, Size)
                                      : Value();
}

std::optional<FunctionFacts::Slot>
LinkedSurroundings::privateSlotAt(const Function &F, int64_t Offset) const {
  return F.Compiled ? F.Compiled->privateSlotAt(Offset) : std::nullopt;
}

bool LinkedSurroundings::returnsTwice(const Block &B) const {
  return B.Callee && musl::returnsTwice(Map, B.Callee->Entry);
}

} // namespace sysweir
