// SPDX-License-Identifier: MIT
//
// A routine as blocks, and what happens in it for given arguments. A front end
// adds what may be assumed of it. Programs and threads may share one.

#ifndef SYSWEIR_LIB_IR_FUNCTION_H
#define SYSWEIR_LIB_IR_FUNCTION_H

#include "ir/Interpreter.h"
#include "ir/Routine.h"
#include <mutex>

namespace sysweir {

class Function;

/// The constants that a caller passes, by register. The others are unknown.
using Passed = std::map<Reg, std::vector<uint64_t>>;

/// The blocks that control cannot reach, and the edges from the others that it
/// cannot take. Sorted.
struct DeadCode {
  std::vector<uint32_t> DeadBlocks;
  std::vector<std::pair<uint32_t, uint32_t>> DeadEdges;

  bool runs(uint32_t Block) const {
    return !llvm::binary_search(DeadBlocks, Block);
  }
  bool goes(uint32_t From, uint32_t To) const {
    return !llvm::binary_search(DeadEdges, std::pair(From, To));
  }
};

/// A branch whose operands are constants goes one way only.
class Evaluation : public DeadCode {
public:
  /// \p At is an instruction, or the end that the routine runs on from.
  bool reaches(uint64_t At) const;
  /// Just before the call, jump or system call \p At. Null if unknown.
  const Choices *valueAt(uint64_t At, Reg R) const;
  /// The same, but null unless they are numbers that no load address changes.
  const std::vector<uint64_t> *constantsAt(uint64_t At, Reg R) const;
  Passed argumentsAt(uint64_t At) const;
  /// With facts, where addresses are no constants: the one that an argument is.
  std::optional<uint64_t> addressAt(uint64_t At, Reg R) const;

private:
  friend class Function;
  using Values = std::array<const Choices *, StackedReturnAddress + 1>;
  const Function *Of = nullptr;
  /// Most functions have few, and a DenseMap starts with room for 64.
  std::map<uint64_t, Values> AtTransfer;
  std::map<std::pair<uint64_t, Reg>, uint64_t> Addresses;
};

struct Statement {
  uint64_t Address;
  Instruction What;
  uint32_t Block = 0;
  /// Of the function's steps.
  uint32_t First = 0, Count = 0;
  const Layout::Reference *Relocation = nullptr;
};

class Function : public Environment {
public:
  const Routine &body() const { return Body; }
  const Target &machine() const { return Machine; }
  const CallingConvention &convention() const override { return ABI; }
  /// The first is the entry.
  llvm::ArrayRef<Block> blocks() const override { return Blocks; }
  llvm::ArrayRef<Statement> statementsOf(const Block &B) const;
  /// The one that ends by leaving at \p At, or else the one that holds it.
  std::optional<uint32_t> blockAt(uint64_t At) const;
  /// One of its own jump tables leads there.
  bool isCase(uint64_t At) const;
  /// A jump that may be a tail call, or lead to a cold part.
  bool mayLeave(const Block &B) const {
    return B.isUnreadJump() || LeavingJumps.count(B.Last);
  }
  /// Constant arguments may rule out some of its branches.
  virtual bool isSpecialisable() const = 0;

  Evaluation evaluate(const Passed &Arguments);
  /// The same, kept until forget().
  const Evaluation &under(const Passed &Arguments);
  void forget() { Known.clear(); }

  /// Of a structure in the frame, whose address is in \p Pointer at the call
  /// that next follows \p At. Null if unknown.
  const Choices *fieldAtCallAfter(uint64_t At, Reg Pointer, int64_t Offset);
  /// Shows each step of a block, with the state before it.
  using StepVisitor = llvm::function_ref<void(
      uint64_t Instruction, const Operation &, const MachineState &)>;
  void forEachStep(uint32_t Block, StepVisitor Visit);
  /// Nothing but the routine itself can reach its stack frame.
  bool hasPrivateFrame() const { return HasPrivateFrame; }

  /// Its blocks and their operations, for whoever debugs the analysis.
  void dump(llvm::raw_ostream &Out, llvm::StringRef Name) const;

protected:
  Function(const Routine &Body, const Target &Machine, uint64_t Base)
      : Body(Body), Machine(Machine), Base(Base), ABI(Machine.convention()) {}

  /// With those that set Flags and Outcome. It may give \p S its relocation.
  virtual Effects effectsOf(Statement &S) const = 0;
  /// The program may rewrite it, so no value in it counts.
  virtual bool isPatched() const { return false; }

  llvm::ArrayRef<Operation> steps() const;
  llvm::ArrayRef<Operation> stepsOf(const Statement &S) const;
  llvm::ArrayRef<Operation> stepsOf(const Block &B) const;
  void forEachInstruction(const Block &B, Consumer Use) const override;
  bool mayGo(const Block &From, uint32_t Next,
             const MachineState &S) const override;
  std::optional<Equality> learnedOnWay(const Block &From, uint32_t Next,
                                       const MachineState &S) const override;
  ValueDomain &domain();
  std::vector<std::optional<MachineState>> solve(const Passed &Arguments);

  const Routine &Body;
  const Target &Machine;
  /// Where Machine takes the module to be loaded.
  uint64_t Base;
  CallingConvention ABI;
  bool HasPrivateFrame = false;
  /// Few functions ever need their steps, so those are made on first use.
  mutable std::vector<Statement> Statements;
  std::vector<Block> Blocks;
  /// By the place at which they leave the routine.
  std::map<uint64_t, uint32_t> EdgeBlocks;
  /// By indirect jump, what has been read from its table.
  std::map<uint64_t, std::set<uint64_t>> TableTargets;
  std::set<uint64_t> LeavingJumps;
  std::vector<std::optional<MachineState>> ForAnyCaller;

private:
  friend class CfgBuilder;
  friend class Evaluation;
  mutable std::once_flag HasSteps;
  mutable std::vector<Operation> Steps;
  /// For what follows, and for ForAnyCaller.
  std::recursive_mutex Lock;
  std::unique_ptr<ValueDomain> Domain;
  std::map<Passed, Evaluation> Known;
};

} // namespace sysweir

#endif
