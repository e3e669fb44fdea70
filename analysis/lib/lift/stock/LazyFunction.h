// SPDX-License-Identifier: MIT
//
// A routine as blocks, for the interpreter. Few routines ever need one: those
// with a site, those that pass a value of interest on, and those on a path that
// is being checked.

#ifndef SYSWEIR_LIB_LIFT_STOCK_LAZYFUNCTION_H
#define SYSWEIR_LIB_LIFT_STOCK_LAZYFUNCTION_H

#include "ir/Interpreter.h"
#include "lift/stock/StockModule.h"

namespace sysweir {

/// The constants that a caller passes, by register. The others are unknown.
using Passed = std::map<Reg, std::vector<uint64_t>>;

/// What happens in a routine for given arguments.
class Evaluation {
public:
  /// \p At is an instruction, or the end that the routine runs on from.
  bool reaches(uint64_t At) const;
  /// Just before the call, jump or system call \p At. Null if unknown.
  const Choices *valueAt(uint64_t At, Reg R) const;

private:
  friend class LazyFunction;
  using Values = std::array<const Choices *, StackedReturnAddress + 1>;
  /// Sorted.
  std::vector<Range> Unreached;
  llvm::DenseMap<uint64_t, Values> AtTransfer;
};

class LazyFunction final : public Environment {
public:
  LazyFunction(StockModule &File, const Routine &Body,
               const SideEntries &Entries);

  const Evaluation &under(const Passed &Arguments);

  /// Of a structure in the frame, whose address is in \p Pointer at the call
  /// that next follows \p At. Null if unknown.
  const Choices *fieldAtCallAfter(uint64_t At, Reg Pointer, int64_t Offset);

  /// Shows each step of a block, with the value of its first operand.
  using StepVisitor = llvm::function_ref<void(
      uint64_t Instruction, const Operation &, const Value &A)>;
  void forEachStep(uint32_t Block, StepVisitor Visit);
  const Function &graph() const { return Graph; }
  llvm::ArrayRef<Block> blocks() const { return Graph.Blocks; }
  /// Nothing but the routine itself can reach its stack frame.
  bool hasPrivateFrame() const { return HasPrivateFrame; }

  const CallingConvention &convention() const override { return ABI; }

private:
  struct Statement {
    uint64_t Address;
    Instruction What;
    /// Of Steps.
    uint32_t First, Count;
  };

  void forEachInstruction(const Block &B, Consumer Use) const override;
  Value read(ValueDomain &Domain, const Value &Address,
             unsigned Size) const override;
  std::optional<FunctionFacts::Slot>
  privateSlotAt(const Function &F, int64_t Offset) const override;
  bool knowsArrays() const override { return false; }
  bool mayGo(const Block &From, uint32_t Next,
             const MachineState &S) const override;
  std::optional<Equality> learnedOnWay(const Block &From, uint32_t Next,
                                       const MachineState &S) const override;

  bool isGoConstant(uint64_t Address, unsigned Size) const;
  llvm::ArrayRef<Statement> statementsOf(const Block &B) const;
  llvm::ArrayRef<Operation> stepsOf(const Statement &S) const {
    return llvm::ArrayRef(Steps).slice(S.First, S.Count);
  }
  std::optional<uint64_t> findFramePointer() const;
  bool frameLeaks() const;
  bool argumentsLeak();
  std::vector<std::optional<MachineState>> solve(const Passed &Arguments);

  // In Blocks.cpp.
  void findBlocks(const SideEntries &Entries);
  void cut(const std::set<uint64_t> &Labels);
  bool growsGoStack(uint64_t Before) const;
  void connect(uint32_t Number, const std::map<uint64_t, uint32_t> &Starts);
  bool computesTarget(const Block &Jump) const;
  std::optional<uint64_t> firstOrphan(llvm::BitVector &Seen) const;

  // In JumpTables.cpp.
  struct Probe {
    /// Where the jump's target was read, and the target. Zero for none.
    uint64_t Entry, To;
  };
  Probe probe(const Block &Jump, MachineState S, uint64_t Index,
              Reg Only = NoReg);
  std::optional<std::pair<Reg, uint64_t>> boundOnWay(const Block &From,
                                                     uint32_t Next) const;
  std::optional<uint64_t> lastIndexAt(uint32_t Jump, const MachineState &S);
  bool readJumpTables();

  StockModule &File;
  const Routine &Body;
  bool IsGo, HasPrivateFrame = false, HasPrivateArguments = false;
  CallingConvention ABI;
  std::vector<Statement> Statements;
  std::vector<Operation> Steps;
  /// By indirect jump. One without an entry goes nobody knows where.
  std::map<uint64_t, std::set<uint64_t>> TableTargets;
  Function Graph = {};

  /// For what follows.
  std::mutex Lock;
  ValueDomain Domain;
  std::map<Passed, Evaluation> Known;
  std::vector<std::optional<MachineState>> ForAnyCaller;
};

} // namespace sysweir

#endif
