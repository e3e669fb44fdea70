// SPDX-License-Identifier: MIT
//
// Runs one function on abstract values, to a fixed point.

#ifndef SYSWEIR_LIB_IR_INTERPRETER_H
#define SYSWEIR_LIB_IR_INTERPRETER_H

#include "ir/Block.h"
#include "ir/Value.h"
#include <map>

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
  /// Where an address has been taken. Through it a signal handler or another
  /// thread may write at any moment.
  enum : uint8_t { Locals = 1, StackedArguments = 2, WholeFrame = 3 };
  uint8_t Exposed = WholeFrame;

  const Slot *slotAt(int64_t Offset) const;
  /// An immediate counts as unknown.
  Value operator[](Operand O) const {
    return O.Register == NoReg ? Value() : Registers[O.Register];
  }
};

/// A register, and the number that it holds.
using Equality = std::pair<Reg, uint64_t>;

/// What a block with these \p Steps shows by going that way. Compilers make use
/// of it: a count that is found to be zero is also the number of read.
std::optional<Equality> equalityOnBranch(llvm::ArrayRef<Operation> Steps,
                                         bool IsTaken,
                                         const CallingConvention &ABI);

/// What the interpreter asks about a function and the file around it.
class Environment {
public:
  using Consumer = llvm::function_ref<void(llvm::ArrayRef<Operation> Steps,
                                           const Layout::Reference *Only)>;
  virtual ~Environment() = default;

  virtual const CallingConvention &convention() const = 0;
  virtual llvm::ArrayRef<Block> blocks() const = 0;
  virtual void forEachInstruction(const Block &B, Consumer Use) const = 0;
  /// Memory other than the stack.
  virtual Value read(ValueDomain &Domain, const Value &Address,
                     const Operation &Load) const = 0;
  /// The bytes, around a place in the frame, whose address is never taken.
  virtual std::optional<FunctionFacts::Slot>
  privateSlotAt(int64_t Offset) const = 0;
  /// The callee-saved registers that its callee does not save.
  virtual uint64_t unsavedBy(const Block &) const { return 0; }
  virtual bool returnsTwice(const Block &) const { return false; }
  /// Whether control may go on to \p Next, given the state as \p From ends.
  virtual bool mayGo(const Block & /*From*/, uint32_t /*Next*/,
                     const MachineState &) const {
    return true;
  }
  /// A register that must hold a certain number for control to go that way.
  virtual std::optional<Equality> learnedOnWay(const Block & /*From*/,
                                               uint32_t /*Next*/,
                                               const MachineState &) const {
    return std::nullopt;
  }

  /// Private slots are known to be no part of an array.
  bool KnowsArrays = false;
  /// An unread jump may lead to any block.
  bool JumpsAnywhere = false;
  /// Immediates near it are addresses that must not count as constants.
  uint64_t OpaqueBase = 0;
  /// Constants near it are addresses, which will be others at run time.
  uint64_t AssumedBase = 0;
};

class Interpreter {
public:
  Interpreter(const Environment &Env, ValueDomain &Domain)
      : Env(Env), Blocks(Env.blocks()), ABI(Env.convention()), Domain(Domain) {}

  enum class Paths : uint8_t {
    All,
    /// Only those that surely exist: none through an unread jump or from a
    /// label.
    Certain,
  };
  /// Use it once. Gives the state before each block that it reaches.
  std::vector<std::optional<MachineState>>
  solve(Paths Which, const MachineState &Entry, uint32_t Start = 0);

  MachineState entryState();
  void execute(const Block &B, MachineState &S);
  void execute(const Operation &Step, const Layout::Reference *Relocation,
               MachineState &S);

  /// If set, it sees each step and the state before it.
  std::function<void(const Operation &, const MachineState &)> Observer;
  /// Any word that is lost track of in the frame counts as an address on this
  /// stack.
  bool FrameHoldsStackPointer = false;
  /// The same for a scratch register that held one before a call.
  bool CallsKeepStackPointer = false;

private:
  std::optional<FunctionFacts::Slot>
  protectedArea(const MachineState::Slot &S) const;
  void forgetExposedSlots(MachineState &S) const;
  void leave(const Block &B, MachineState &S);
  void noteStore(int64_t Begin, int64_t End, const Value &Stored);
  Value load(const Value &Address, const Operation &Step,
             const MachineState &S);
  void store(const Operation &Step, const Value &Address, const Value &Stored,
             MachineState &S);
  bool isPartOfAddress(const Operation &Step, const Value &A, const Value &B,
                       const Value &Result) const;
  MachineState atPad(const Block &Call, MachineState S) const;
  bool merge(MachineState &Into, const MachineState &From, bool Widen);

  const Environment &Env;
  llvm::ArrayRef<Block> Blocks;
  const CallingConvention &ABI;
  ValueDomain &Domain;

  /// Of the function being run: its calls that return twice, and for their sake
  /// all that it ever stores into each range of its frame.
  llvm::SmallVector<uint32_t, 2> SecondReturns;
  std::map<std::pair<int64_t, int64_t>, Value> EverStored;
  bool StoredMore = false;
};

} // namespace sysweir

#endif
