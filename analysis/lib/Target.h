// SPDX-License-Identifier: MIT
//
// An instruction set, reduced to what the analysis asks of it: where control
// goes, and what happens to the integer registers and the stack.

#ifndef SYSWEIR_LIB_TARGET_H
#define SYSWEIR_LIB_TARGET_H

#include "sysweir/Image.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include <array>
#include <memory>

namespace llvm {
class MCAsmInfo;
class MCContext;
class MCDisassembler;
class MCInstrAnalysis;
class MCSubtargetInfo;
} // namespace llvm

namespace sysweir {

/// The integer registers by their encoding, then ours.
using Reg = uint8_t;
/// Stands for the return address where the machine keeps it on the stack.
inline constexpr Reg StackedReturnAddress = 32;
/// The constant that was pushed last, until the stack may have changed. -Oz
/// loads constants that way, also where the stack pointer is not known.
inline constexpr Reg Pushed = 33;
/// Live within one instruction.
inline constexpr Reg Temp0 = 34, Temp1 = 35, Temp2 = 36;
inline constexpr Reg RegCount = 37;
inline constexpr Reg NoReg = 255;

constexpr uint64_t regBit(Reg R) { return uint64_t(1) << R; }

struct Instruction {
  enum Kind : uint8_t {
    Plain,
    Jump,
    Branch,
    IndirectJump,
    Call,
    IndirectCall,
    Return,
    Syscall,
    /// Enters the kernel through another ABI.
    ForeignSyscall,
    /// Meant to resume at the next instruction, under a debugger.
    Breakpoint,
    /// Resumes only if a signal handler steps over it.
    Trap,
    /// Does not decode.
    Stop,
  };
  Kind What = Stop;
  uint8_t Size = 0;
  /// Of a direct jump or call; else an address relative to the PC, or zero.
  uint64_t Target = 0;
};

struct Operand {
  /// NoReg for an immediate.
  Reg Register = NoReg;
  int64_t Immediate = 0;

  static Operand reg(Reg R) { return {R, 0}; }
  static Operand imm(int64_t Value) { return {NoReg, Value}; }
};

/// One step of an instruction's effect, on 64-bit values.
struct Operation {
  enum Kind : uint8_t {
    Forget, ///< To = anything.
    Copy,   ///< To = A.
    Either, ///< To = A or B.
    Add,
    Subtract,
    Multiply,
    And,
    Or,
    Xor,
    ZeroExtend, ///< To = the low Size bytes of A.
    SignExtend,
    SetLowByte, ///< To = A, with the low byte of B.
    Load,       ///< To = Size bytes at A.
    Store,      ///< Size bytes at A = B.
    Push,       ///< A Store that saves a register.
    Overwrite,  ///< Some bytes from A on = anything.
  };
  Kind What;
  Reg To = NoReg;
  Operand A = {}, B = {};
  uint8_t Size = 8;
};
using Effects = llvm::SmallVector<Operation, 12>;

struct CallingConvention {
  Reg StackPointer;
  /// The link register, or StackedReturnAddress.
  Reg ReturnAddress;
  /// How far a call moves the stack pointer.
  int64_t EntryStackOffset;
  uint64_t CalleeSaved;
  Reg FirstArgument;
  Reg SyscallNumber;
  Reg ThirdSyscallArgument;
  uint64_t SyscallClobbers;
  uint8_t InstructionAlignment;
};

class Target {
public:
  static llvm::Expected<std::unique_ptr<Target>> create(const Image &Program);
  virtual ~Target();

  Instruction decode(uint64_t Address) const;
  /// Without what a call or a system call does by convention.
  Effects effects(uint64_t Address) const;
  virtual const CallingConvention &convention() const = 0;

protected:
  explicit Target(const Image &Program);

  virtual Reg registerNumber(llvm::StringRef Name) const = 0;
  /// Corrects what LLVM's tables say about control flow.
  virtual void classify(const llvm::MCInst &Inst, uint64_t Address,
                        Instruction &Result) const = 0;
  /// Returns false, with \p Out untouched, for an instruction without a model.
  virtual bool model(const llvm::MCInst &Inst, uint64_t Address, uint64_t Size,
                     Effects &Out) const = 0;
  /// Where an instruction without a model writes to memory.
  virtual void modelUnknownStore(const llvm::MCInst &Inst, uint64_t Next,
                                 Effects &Out) const;

  llvm::StringRef name(const llvm::MCInst &Inst) const {
    return Instructions->getName(Inst.getOpcode());
  }
  llvm::StringRef name(const llvm::MCOperand &Register) const {
    return Registers->getName(Register.getReg());
  }
  /// The whole integer register that \p Part belongs to, or NoReg.
  Reg whole(const llvm::MCOperand &Part) const { return Whole[Part.getReg()]; }
  const llvm::MCInstrDesc &describe(const llvm::MCInst &Inst) const {
    return Instructions->get(Inst.getOpcode());
  }

private:
  llvm::Error initialize(llvm::StringRef Triple, llvm::StringRef Features);
  uint64_t disassemble(uint64_t Address, llvm::MCInst &Inst) const;

  const Image &Program;
  std::unique_ptr<llvm::MCRegisterInfo> Registers;
  std::unique_ptr<llvm::MCAsmInfo> AsmInfo;
  std::unique_ptr<llvm::MCSubtargetInfo> Subtarget;
  std::unique_ptr<llvm::MCInstrInfo> Instructions;
  std::unique_ptr<llvm::MCContext> Context;
  std::unique_ptr<llvm::MCDisassembler> Disassembler;
  std::unique_ptr<llvm::MCInstrAnalysis> Branches;
  std::vector<Reg> Whole;
};

std::unique_ptr<Target> createX86Target(const Image &Program);
std::unique_ptr<Target> createAArch64Target(const Image &Program);

} // namespace sysweir

#endif
