// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_LIB_LINKEDSURROUNDINGS_H
#define SYSWEIR_LIB_LINKEDSURROUNDINGS_H

#include "Interpreter.h"

namespace sysweir {

/// A program with the linker's and the compiler's facts.
class LinkedSurroundings final : public Surroundings {
public:
  LinkedSurroundings(const CodeMap &Map, const Target &Machine)
      : Map(Map), Machine(Machine) {}

  const CallingConvention &convention() const override {
    return Machine.convention();
  }
  void forEachInstruction(const Block &B, Consumer Use) const override;
  Value read(ValueDomain &Domain, const Value &Address,
             unsigned Size) const override;
  std::optional<FunctionFacts::Slot>
  privateSlotAt(const Function &F, int64_t Offset) const override;
  bool knowsArrays() const override { return true; }
  bool returnsTwice(const Block &B) const override;

private:
  const CodeMap &Map;
  const Target &Machine;
};

} // namespace sysweir

#endif
