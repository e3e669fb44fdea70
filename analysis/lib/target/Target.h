// SPDX-License-Identifier: MIT
//
// An instruction set, reduced to what the analysis asks of it: where control
// goes, and what happens to the integer registers and the stack.

#ifndef SYSWEIR_LIB_TARGET_TARGET_H
#define SYSWEIR_LIB_TARGET_TARGET_H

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
class MCInstPrinter;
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
/// The last comparison, as Relation bits.
inline constexpr Reg Flags = 34;
/// Whether a branch is taken, or where an indirect jump or call goes.
inline constexpr Reg Outcome = 35;
/// Live within one instruction.
inline constexpr Reg Temp0 = 36, Temp1 = 37, Temp2 = 38;
/// Never written.
inline constexpr Reg Unknowable = 39;
inline constexpr Reg RegCount = 40;
/// Only as a value on entry: the first argument that is on the stack.
inline constexpr Reg StackedArgument = RegCount;
inline constexpr Reg NoReg = 255;

constexpr uint64_t regBit(Reg R) { return uint64_t(1) << R; }

inline llvm::SmallVector<Reg, 4> registersIn(uint64_t Mask) {
  llvm::SmallVector<Reg, 4> Registers;
  for (; Mask; Mask &= Mask - 1)
    Registers.push_back(llvm::countr_zero(Mask));
  return Registers;
}

/// On x86-64 the kernel turns a call into that page into a system call.
constexpr bool isInVsyscallPage(uint64_t Address) {
  return Address >> 12 == 0xffffffffff600;
}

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
  /// What a toolchain fills the space between functions and blocks with.
  bool IsPadding = false;
  /// Of a direct jump or call; else an address relative to the PC, or zero.
  uint64_t Target = 0;
};

/// What one instruction adds to the forming of an address.
struct AddressHint {
  enum Kind : uint8_t {
    Address,   ///< It takes the address Value, plus a page if there is a Base.
    Access,    ///< It reads or writes Size bytes there.
    Immediate, ///< Value is a number, which may be an absolute address.
    Page,      ///< Base = the page at Value.
    Move,      ///< Base = the register Value. Pushed stands for the frame.
  };
  Kind What;
  uint64_t Value;
  Reg Base = NoReg;
  uint8_t Size = 8;
};
using AddressHints = llvm::SmallVector<AddressHint, 2>;

/// How A stands to B.
enum Relation : uint8_t { Equal = 1, Below = 2, Less = 4, Negative = 8 };

/// A bit for each set of Relations, set if it has one of \p Wanted.
constexpr uint16_t anyOf(uint8_t Wanted) {
  uint16_t Table = 0;
  for (unsigned Relations = 0; Relations < 16; ++Relations)
    Table |= bool(Relations & Wanted) << Relations;
  return Table;
}

struct Operand {
  /// Unaligned, which halves the millions of operations of a large program.
  using Number = llvm::support::little64_t;
  /// NoReg for an immediate.
  Reg Register = NoReg;
  Number Immediate = Number(0);

  static Operand reg(Reg R) { return {R}; }
  static Operand imm(int64_t Value) { return {NoReg, Number(Value)}; }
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
    Compare,    ///< To = the Relations of A to B, in their low Size bytes.
    Decide,     ///< To = bit A of B.
    ZeroExtend, ///< To = the low Size bytes of A.
    SignExtend,
    SetLowByte, ///< To = A, with the low byte of B.
    Load,       ///< To = Size bytes at A.
    Store,      ///< Size bytes at A = B.
    Push,       ///< A Store that saves a register.
    Overwrite,  ///< Some bytes of the object at A = anything.
    Scatter,    ///< Some bytes at an unknown distance from A = anything.
  };
  Kind What;
  Reg To = NoReg;
  Operand A = {}, B = {};
  uint8_t Size = 8;
  /// A load from a table that nobody would patch after the link.
  bool IsTrusted = false;
};
using Effects = llvm::SmallVector<Operation, 12>;

struct CallingConvention {
  Reg StackPointer;
  /// The link register, or StackedReturnAddress.
  Reg ReturnAddress;
  /// How far a call moves the stack pointer.
  int64_t EntryStackOffset;
  uint64_t CalleeSaved;
  Reg SyscallNumber;
  uint64_t SyscallClobbers;
  uint8_t InstructionAlignment;
  std::array<Reg, 6> Arguments, SyscallArguments;
  /// All that may hold one, also in a call with more than six.
  uint64_t ArgumentRegisters;
  uint64_t ResultRegisters;
  Reg FramePointer;
  /// Where StackedArgument is, from the stack pointer before the call.
  int64_t StackedArgumentOffset = 0;
};

class Target {
public:
  /// Effects are those of the program when it is loaded at \p Base.
  static llvm::Expected<std::unique_ptr<Target>> create(const Image &Program,
                                                        uint64_t Base = 0);
  virtual ~Target();

  Instruction decode(uint64_t Address, AddressHints *Found = nullptr) const;
  /// Without what a call or a system call does by convention.
  Effects effects(uint64_t Address) const;
  /// The steps that set Flags and Outcome, and then the effects.
  Effects effectsOnControl(uint64_t Address) const;
  /// The integer registers that it reads, if its effects do not show them.
  uint64_t hiddenInputs(uint64_t Address) const;
  /// It sets the number of exit or rt_sigreturn. Assembly often ends with one
  /// of those, and other code comes next.
  bool choosesLastCall(uint64_t Address) const;
  /// It may move a value in a way that its effects do not show.
  bool movesUnseen(uint64_t Address) const;
  /// The integer registers among some that DWARF numbers.
  uint64_t registersByDwarf(uint32_t Numbers) const;
  /// Some of these bytes would be a system call instruction, if they were code.
  virtual bool maySpellSyscall(llvm::StringRef Data) const = 0;
  /// The slot that a PLT entry jumps through; zero for other code.
  virtual uint64_t slotOfStub(uint64_t Address) const = 0;
  virtual const CallingConvention &convention() const = 0;

protected:
  explicit Target(const Image &Program);

  virtual Reg registerNumber(llvm::StringRef Name) const = 0;
  /// Corrects what LLVM's tables say about control flow.
  virtual void classify(const llvm::MCInst &Inst, uint64_t Address,
                        Instruction &Result) const = 0;
  virtual void findAddressHints(const llvm::MCInst &Inst, uint64_t Address,
                                const Instruction &Decoded,
                                AddressHints &Out) const = 0;
  virtual void modelControl(const llvm::MCInst &Inst, uint64_t Next,
                            Effects &Out) const = 0;
  /// Returns false, with \p Out untouched, for an instruction without a model.
  virtual bool model(const llvm::MCInst &Inst, uint64_t Address, uint64_t Size,
                     Effects &Out) const = 0;
  /// Where an instruction without a model writes to memory. Returns false if
  /// that is not known.
  virtual bool modelUnknownStore(const llvm::MCInst &Inst, uint64_t Next,
                                 Effects &Out) const = 0;
  /// The registers that it writes although LLVM's tables do not say so.
  virtual uint64_t unlistedOutputs(const llvm::MCInst &Inst,
                                   uint64_t Address) const = 0;

  /// By the address that it has once the program is loaded.
  Bytes codeAt(uint64_t Address) const {
    return Program.code(Address - LoadBase);
  }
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

  bool sets(const llvm::MCInst &Inst, llvm::StringRef Register) const;
  /// In the architecture's own syntax, which on x86 is Intel's.
  std::string print(const llvm::MCInst &Inst) const;
  llvm::StringRef className(const llvm::MCOperandInfo &Info) const;

  const Image &Program;

private:
  llvm::Error initialize(llvm::StringRef Triple, llvm::StringRef Features);
  uint64_t disassemble(uint64_t Address, llvm::MCInst &Inst) const;
  uint64_t partsOf(llvm::MCPhysReg Register) const;
  uint64_t inputsOf(const llvm::MCInst &Inst) const;
  void addEffects(const llvm::MCInst &Inst, uint64_t Address, uint64_t Size,
                  Effects &Out) const;

  uint64_t LoadBase = 0;
  std::unique_ptr<llvm::MCRegisterInfo> Registers;
  std::unique_ptr<llvm::MCAsmInfo> AsmInfo;
  std::unique_ptr<llvm::MCSubtargetInfo> Subtarget;
  std::unique_ptr<llvm::MCInstrInfo> Instructions;
  std::unique_ptr<llvm::MCContext> Context;
  std::unique_ptr<llvm::MCDisassembler> Disassembler;
  std::unique_ptr<llvm::MCInstrAnalysis> Branches;
  std::unique_ptr<llvm::MCInstPrinter> Printer;
  std::vector<Reg> Whole;
};

std::unique_ptr<Target> createX86Target(const Image &Program);
std::unique_ptr<Target> createAArch64Target(const Image &Program);

} // namespace sysweir

#endif
