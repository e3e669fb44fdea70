// SPDX-License-Identifier: MIT
//
// Runs one function on abstract values, to a fixed point.

#ifndef SYSWEIR_LIB_INTERPRETER_H
#define SYSWEIR_LIB_INTERPRETER_H

#include "Lifter.h"
#include "Value.h"

namespace sysweir {

struct MachineState {
  struct Slot {
    int64_t Offset;
    uint8_t Size;
    /// Holds a saved register, which no correct program overwrites by pointer.
    bool IsSaved;
    Value Held;
  };

  std::array<Value, RegCount> Registers;
  /// What is known of the stack frame; the rest is unknown.
  llvm::SmallVector<Slot, 8> Slots;

  const Slot *slotAt(int64_t Offset) const;
};

class Interpreter {
public:
  Interpreter(const CodeMap &Map, const Target &Machine, ValueDomain &Domain)
      : Map(Map), Machine(Machine), Domain(Domain) {}

  enum class Paths : uint8_t {
    All,
    /// Only those that surely exist: none through a wild jump or from a label.
    Certain,
  };
  using Visitor =
      llvm::function_ref<void(uint32_t Block, const MachineState &)>;

  /// Use it once. Shows \p Visit the state as each block ends, before its call
  /// or its system call takes effect.
  void run(const Function &F, Paths Which, Visitor Visit);

private:
  MachineState entryState();
  void execute(const Function &F, const Block &B, MachineState &S);
  void execute(const Function &F, const Operation &Step,
               const Layout::Reference *Relocation, MachineState &S);
  void leave(const Function &F, const Block &B, MachineState &S);
  void noteStore(int64_t Begin, int64_t End, const Value &Stored);
  Value load(const Value &Address, unsigned Size, const MachineState &S);
  void store(const Function &F, const Operation &Step, const Value &Address,
             const Value &Stored, MachineState &S);
  bool merge(MachineState &Into, const MachineState &From, bool Widen);

  const CodeMap &Map;
  const Target &Machine;
  ValueDomain &Domain;

  /// Of the function being run: its calls that return twice, and for their sake
  /// all that it ever stores into each range of its frame.
  llvm::SmallVector<uint32_t, 2> SecondReturns;
  std::map<std::pair<int64_t, int64_t>, Value> EverStored;
  bool StoredMore = false;
};

} // namespace sysweir

#endif
