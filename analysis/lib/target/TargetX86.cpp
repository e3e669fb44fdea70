// SPDX-License-Identifier: MIT
//
// x86-64. LLVM does not install its opcode numbers, so instructions are known
// by name: a mnemonic, a width, and the form of the operands, as in MOV32ri.

#include "target/Target.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Endian.h"

using namespace llvm;

namespace sysweir {
namespace {

enum : Reg {
  RAX,
  RCX,
  RDX,
  RBX,
  RSP,
  RBP,
  RSI,
  RDI,
  R8,
  R9,
  R10,
  R11,
  R12,
  R13,
  R14,
  R15
};
constexpr StringLiteral RegisterNames[] = {
    "RAX", "RCX", "RDX", "RBX", "RSP", "RBP", "RSI", "RDI",
    "R8",  "R9",  "R10", "R11", "R12", "R13", "R14", "R15"};

/// The parts of a memory operand.
enum : uint8_t { Base, Scale, Index, Displacement, Segment, MemoryOperands };

using Op = Operation;
constexpr auto reg = Operand::reg;
constexpr auto imm = Operand::imm;

struct Opcode {
  StringRef Mnemonic;
  /// In bytes.
  unsigned Width = 0;
  /// Without the immediate's size or a suffix for the encoding.
  StringRef Form;
  /// What follows the form: the source's width in bits, for MOVZX and MOVSX.
  unsigned FormBits = 0;

  explicit Opcode(StringRef Name) {
    Name.consume_back("_REV");
    Name.consume_back("_alt");
    Mnemonic = Name.take_while(isUpper);
    Name = Name.drop_front(Mnemonic.size());
    Name.consumeInteger(10, Width);
    Width /= 8;
    Form = Name.take_while(isLower);
    Name = Name.drop_front(Form.size());
    Name.consumeInteger(10, FormBits);
    if (!Name.empty())
      Mnemonic = "";
  }
};

class X86Target final : public Target {
public:
  explicit X86Target(const Image &Program) : Target(Program) {}

  const CallingConvention &convention() const override {
    static constexpr CallingConvention SysV = {
        /*StackPointer=*/RSP,
        /*ReturnAddress=*/StackedReturnAddress,
        /*EntryStackOffset=*/-8,
        /*CalleeSaved=*/regBit(RBX) | regBit(RBP) | regBit(R12) | regBit(R13) |
            regBit(R14) | regBit(R15),
        /*SyscallNumber=*/RAX,
        /*SyscallClobbers=*/regBit(RAX) | regBit(RCX) | regBit(R11),
        /*InstructionAlignment=*/1,
        /*Arguments=*/{RDI, RSI, RDX, RCX, R8, R9},
        /*SyscallArguments=*/{RDI, RSI, RDX, R10, R8, R9},
        /*ArgumentRegisters=*/regBit(RDI) | regBit(RSI) | regBit(RDX) |
            regBit(RCX) | regBit(R8) | regBit(R9),
        /*ResultRegisters=*/regBit(RAX) | regBit(RDX),
        /*FramePointer=*/RBP};
    return SysV;
  }

  bool maySpellSyscall(StringRef Data) const override {
    return Data.contains("\x0f\x05");
  }

  uint64_t slotOfStub(uint64_t Address) const override {
    StringRef Code = toStringRef(Program.code(Address)), Rest = Code;
    Rest.consume_front("\xf3\x0f\x1e\xfa");                 // endbr64
    Rest.consume_front("\xf2");                             // bnd
    if (!Rest.consume_front("\xff\x25") || Rest.size() < 4) // jmp *slot(%rip)
      return 0;
    return Address + (Code.size() - Rest.size()) + 4 +
           int32_t(support::endian::read32le(Rest.data()));
  }

private:
  Reg registerNumber(StringRef Name) const override {
    const StringLiteral *Found = find(RegisterNames, Name);
    return Found == std::end(RegisterNames) ? NoReg : Found - RegisterNames;
  }

  void classify(const MCInst &Inst, uint64_t Address,
                Instruction &Result) const override {
    if (Result.What != Instruction::Plain)
      return;
    StringRef Name = name(Inst);
    Result.What = StringSwitch<Instruction::Kind>(Name)
                      .Case("SYSCALL", Instruction::Syscall)
                      .Cases("INT", "SYSENTER", Instruction::ForeignSyscall)
                      .Case("INT3", Instruction::Breakpoint)
                      .Cases("TRAP", "HLT", Instruction::Trap)
                      .StartsWith("UD1", Instruction::Trap)
                      .Default(Instruction::Plain);
    // Only one vector leads to system calls. The others raise a signal.
    if (uint8_t Vector = Name == "INT" ? Inst.getOperand(0).getImm() : 0x80;
        Vector != 0x80)
      Result.What = Vector == 3 ? Instruction::Breakpoint : Instruction::Trap;
    Result.IsPadding = Name.starts_with("NOOP") || Name == "INT3";
    // LLVM's tables do not call these branches.
    if (Name.starts_with("LOOP") || Name.starts_with("XBEGIN_")) {
      Result.What = Instruction::Branch;
      Result.Target = Address + Result.Size + Inst.getOperand(0).getImm();
    } else if (Name.starts_with("LEA") &&
               Inst.getNumOperands() > MemoryOperands &&
               name(Inst.getOperand(1 + Base)) == "RIP") {
      Result.Target =
          Address + Result.Size + Inst.getOperand(1 + Displacement).getImm();
    }
  }

  /// How much a memory operand may span, by the registers beside it.
  uint8_t accessSize(const MCInst &Inst) const {
    uint8_t Size = 8;
    for (const MCOperand &O : Inst)
      if (O.isReg() && name(O).substr(1).starts_with("MM"))
        Size = std::max<uint8_t>(Size, name(O)[0] == 'X' ? 16 : 64);
    return Size;
  }

  void findAddressHints(const MCInst &Inst, uint64_t Address,
                        const Instruction &Decoded,
                        AddressHints &Out) const override {
    constexpr uint8_t ShortestWithAddress = 5;
    if (Decoded.Size < ShortestWithAddress ||
        (Decoded.Target && Decoded.What != Instruction::Plain))
      return;
    for (unsigned I = 0; I < Inst.getNumOperands(); ++I) {
      const MCOperand &O = Inst.getOperand(I);
      if (O.isImm() && (!isInt<16>(O.getImm()) || name(Inst) == "MOV64ri")) {
        Out.push_back({AddressHint::Immediate, uint64_t(O.getImm())});
      } else if (O.isReg() && O.getReg() && whole(O) == NoReg &&
                 name(O) == "RIP") {
        uint64_t Where =
            Address + Decoded.Size + Inst.getOperand(I + Displacement).getImm();
        Out.push_back(
            {Decoded.Target ? AddressHint::Address : AddressHint::Access, Where,
             NoReg, accessSize(Inst)});
        I += MemoryOperands - 1;
      }
    }
  }

  /// After an address-size prefix only half of a register counts.
  bool isWhole(const MCOperand &Register) const {
    return whole(Register) != NoReg &&
           name(Register) == RegisterNames[whole(Register)];
  }

  /// Leaves in Temp0 the address of the memory operand that starts at \p At.
  Operand address(const MCInst &Inst, unsigned At, uint64_t Next,
                  Effects &Out) const {
    const MCOperand &BaseOp = Inst.getOperand(At + Base);
    const MCOperand &IndexOp = Inst.getOperand(At + Index);
    int64_t Offset = Inst.getOperand(At + Displacement).getImm();
    int64_t Factor = Inst.getOperand(At + Scale).getImm();
    StringRef SegmentName = name(Inst.getOperand(At + Segment));
    Reg BaseReg = whole(BaseOp), IndexReg = whole(IndexOp);

    if (name(BaseOp) == "RIP") {
      Offset += static_cast<int64_t>(Next);
    } else if (SegmentName == "FS" || SegmentName == "GS" ||
               (BaseOp.getReg() && !isWhole(BaseOp)) ||
               (IndexOp.getReg() && !isWhole(IndexOp) &&
                name(IndexOp) != "RIZ")) {
      Out.push_back({Op::Forget, Temp0});
      return reg(Temp0);
    }
    if (BaseReg != NoReg && BaseReg == IndexReg) {
      BaseReg = NoReg;
      ++Factor;
    }
    Out.push_back({Op::Copy, Temp0, imm(Offset)});
    if (BaseReg != NoReg)
      Out.push_back({Op::Add, Temp0, reg(BaseReg), reg(Temp0)});
    if (IndexReg != NoReg) {
      Out.push_back({Op::Multiply, Temp1, reg(IndexReg), imm(Factor)});
      Out.push_back({Op::Add, Temp0, reg(Temp0), reg(Temp1)});
    }
    return reg(Temp0);
  }

  bool isHighByte(const MCOperand &Register) const {
    return name(Register).size() == 2 && name(Register).ends_with("H");
  }

  /// The instruction's last operand, which has the given form.
  Operand source(const MCInst &Inst, char Form, unsigned Width, uint64_t Next,
                 Effects &Out, unsigned Trailing = 0) const {
    unsigned End = Inst.getNumOperands() - Trailing;
    const MCOperand &Last = Inst.getOperand(End - 1);
    if (Form == 'i')
      return imm(Last.getImm());
    if (Form == 'm')
      Out.push_back({Op::Load,
                     Temp2,
                     address(Inst, End - MemoryOperands, Next, Out),
                     {},
                     uint8_t(Width)});
    else
      return read(Last, Width, Temp2, Out);
    return reg(Temp2);
  }

  Operand read(const MCOperand &From, unsigned Width, Reg Temp,
               Effects &Out) const {
    if (whole(From) == NoReg || isHighByte(From))
      Out.push_back({Op::Forget, Temp});
    else if (Width == 1)
      Out.push_back({Op::ZeroExtend, Temp, reg(whole(From)), {}, 1});
    else
      return reg(whole(From));
    return reg(Temp);
  }

  static void write(Reg To, Operand Value, unsigned Width, Effects &Out) {
    if (To == NoReg)
      return;
    if (Width == 1)
      Out.push_back({Op::SetLowByte, To, reg(To), Value});
    else if (Width == 2)
      Out.push_back({Op::Forget, To});
    else if (Width == 4 && Value.Register == NoReg)
      Out.push_back({Op::Copy, To, imm(uint32_t(Value.Immediate))});
    else
      Out.push_back({Width == 4 ? Op::ZeroExtend : Op::Copy,
                     To,
                     Value,
                     {},
                     uint8_t(Width)});
  }

  void write(const MCOperand &To, Operand Value, unsigned Width,
             Effects &Out) const {
    write(whole(To), Value, isHighByte(To) ? 2 : Width, Out);
  }

  static void pop(Reg To, Effects &Out) {
    Out.push_back({Op::Load, Temp0, reg(RSP)});
    Out.push_back({Op::Add, RSP, reg(RSP), imm(8)});
    write(To, reg(Temp0), 8, Out);
  }

  bool modelStack(const MCInst &Inst, const Opcode &Code, uint64_t Next,
                  Effects &Out) const {
    if (Code.Width != 8)
      return false;
    if (Code.Mnemonic == "PUSH" || Code.Mnemonic == "PUSHF") {
      Operand Value = reg(Temp2);
      if (Code.Form.empty())
        Out.push_back({Op::Forget, Temp2});
      else
        Value =
            source(Inst, Code.Form == "rmm" ? 'm' : Code.Form[0], 8, Next, Out);
      Out.push_back({Op::Subtract, Temp0, reg(RSP), imm(8)});
      Out.push_back({Op::Push, NoReg, reg(Temp0), Value});
      Out.push_back({Op::Copy, RSP, reg(Temp0)});
    } else if (Code.Mnemonic == "POP" && Code.Form == "rmm") {
      pop(Temp2, Out);
      Out.push_back(
          {Op::Store, NoReg, address(Inst, 0, Next, Out), reg(Temp2)});
    } else if (Code.Mnemonic == "POP") {
      pop(whole(Inst.getOperand(0)), Out);
    } else if (Code.Mnemonic == "POPF") {
      pop(NoReg, Out);
    } else if (Code.Mnemonic == "LEAVE") {
      Out.push_back({Op::Add, RSP, reg(RBP), imm(8)});
      Out.push_back({Op::Add, Temp0, reg(RSP), imm(-8)});
      Out.push_back({Op::Load, RBP, reg(Temp0)});
    } else {
      return false;
    }
    return true;
  }

  bool modelMove(const MCInst &Inst, const Opcode &Code, uint64_t Next,
                 Effects &Out) const {
    if (Code.Form.size() != 2 || !Code.Width || !Inst.getNumOperands() ||
        Code.Form.find_first_not_of("rmi") != StringRef::npos)
      return false;
    const MCOperand &To = Inst.getOperand(0);
    char From = Code.Form[1];
    if (Code.Mnemonic == "MOV" && Code.Form[0] == 'm') {
      Operand Value = source(Inst, From, Code.Width, Next, Out);
      Out.push_back({Op::Store, NoReg, address(Inst, 0, Next, Out), Value,
                     uint8_t(Code.Width)});
    } else if (Code.Mnemonic == "MOV") {
      write(To, source(Inst, From, Code.Width, Next, Out), Code.Width, Out);
    } else if (Code.Mnemonic == "MOVZX" || Code.Mnemonic == "MOVSX") {
      uint8_t Size = Code.FormBits / 8;
      Out.push_back({Code.Mnemonic == "MOVZX" ? Op::ZeroExtend : Op::SignExtend,
                     Temp2,
                     source(Inst, From, Size, Next, Out),
                     {},
                     Size});
      write(To, reg(Temp2), Code.Width, Out);
    } else if (Code.Mnemonic == "CMOV") {
      Out.push_back(
          {Op::Either, Temp2, reg(whole(To)),
           source(Inst, From, Code.Width, Next, Out, /*Trailing=*/1)});
      write(To, reg(Temp2), Code.Width, Out);
    } else {
      return false;
    }
    return true;
  }

  bool modelArithmetic(const MCInst &Inst, const Opcode &Code, uint64_t Next,
                       Effects &Out) const {
    auto What = StringSwitch<Op::Kind>(Code.Mnemonic)
                    .Cases("ADD", "ADC", "INC", Op::Add)
                    .Cases("SUB", "SBB", "DEC", Op::Subtract)
                    .Cases("SHL", "IMUL", "NEG", Op::Multiply)
                    .Case("AND", Op::And)
                    .Case("OR", Op::Or)
                    .Cases("XOR", "NOT", Op::Xor)
                    .Default(Op::Forget);
    bool IsUnary = is_contained({"INC", "DEC", "NEG", "NOT"}, Code.Mnemonic);
    bool IsShift = Code.Mnemonic == "SHL";
    if (What == Op::Forget || !Code.Width)
      return false;

    // How a compiler probes the stack.
    if ((Code.Mnemonic == "XOR" || What == Op::Or) && Code.Form == "mi" &&
        !Inst.getOperand(MemoryOperands).getImm())
      return true;

    // The short encodings on the accumulator name no register.
    if (Code.Form == "i" && Code.Width >= 4 && Code.Mnemonic != "ADC" &&
        Code.Mnemonic != "SBB") {
      Out.push_back({What, Temp2, reg(RAX), imm(Inst.getOperand(0).getImm())});
      write(RAX, reg(Temp2), Code.Width, Out);
      return true;
    }

    Operand Right;
    if (IsUnary && Code.Form == "r")
      Right = imm(What == Op::Add || What == Op::Subtract ? 1 : -1);
    else if (IsShift && Code.Form == "ri")
      Right = imm(int64_t(uint64_t(1) << (Inst.getOperand(2).getImm() &
                                          (Code.Width == 8 ? 63 : 31))));
    else if (!IsShift && is_contained({"rr", "ri", "rm", "rri"}, Code.Form))
      Right = source(Inst, Code.Form.back(), Code.Width, Next, Out);
    else
      return false;

    const MCOperand &Left = Inst.getOperand(1);
    if ((What == Op::Xor || What == Op::Subtract) && Code.Form == "rr" &&
        Left.getReg() == Inst.getOperand(2).getReg())
      Out.push_back({Op::Copy, Temp2, imm(0)});
    else
      Out.push_back({What, Temp2, read(Left, Code.Width, Temp1, Out), Right});
    if (Code.Mnemonic == "ADC" || Code.Mnemonic == "SBB") {
      Out.push_back({Op::Either, Temp1, imm(0), imm(1)});
      Out.push_back({What, Temp2, reg(Temp2), reg(Temp1)});
    }
    write(Inst.getOperand(0), reg(Temp2), Code.Width, Out);
    return true;
  }

  bool modelComparison(const MCInst &Inst, uint64_t Next, Effects &Out) const {
    Opcode Code(name(Inst));
    bool Masks = Code.Mnemonic == "TEST" || Code.Mnemonic == "AND";
    if ((!Masks && Code.Mnemonic != "CMP" && Code.Mnemonic != "SUB") ||
        !Code.Width ||
        !is_contained({"i", "rr", "ri", "rm", "mr", "mi"}, Code.Form))
      return false;

    auto Size = uint8_t(Code.Width);
    Operand Right = source(Inst, Code.Form.back(), Size, Next, Out);
    Operand Left = reg(Temp1);
    if (Code.Form == "i")
      Left = reg(RAX);
    else if (Code.Form[0] == 'm')
      Out.push_back({Op::Load, Temp1, address(Inst, 0, Next, Out), {}, Size});
    else
      Left = read(Inst.getOperand(0), Size, Temp1, Out);
    if (Masks) {
      Out.push_back({Op::And, Temp1, Left, Right});
      Left = reg(Temp1);
      Right = imm(0);
    }
    Out.push_back({Op::Compare, Flags, Left, Right, Size});
    return true;
  }

  void modelControl(const MCInst &Inst, uint64_t Next,
                    Effects &Out) const override {
    // By pairs of condition codes; none for overflow and parity.
    constexpr uint8_t Conditions[] = {0,        Below, Equal, Below | Equal,
                                      Negative, 0,     Less,  Less | Equal};
    StringRef Name = name(Inst);
    if (Name.starts_with("JCC_")) {
      int64_t Code = Inst.getOperand(1).getImm();
      if (uint8_t Wanted = Conditions[Code / 2 % 8])
        Out.push_back({Op::Decide, Outcome, reg(Flags),
                       imm(Code % 2 ? ~anyOf(Wanted) : anyOf(Wanted))});
    } else if ((Name.consume_front("JMP64") || Name.consume_front("CALL64")) &&
               (Name.starts_with("r") || Name.starts_with("m"))) {
      Out.push_back({Op::Copy, Outcome, source(Inst, Name[0], 8, Next, Out)});
    } else if (sets(Inst, "EFLAGS") && !modelComparison(Inst, Next, Out)) {
      Out.push_back({Op::Forget, Flags});
    }
  }

  /// The legacy prefixes and REX.
  StringRef prefixesAt(uint64_t Address) const {
    return toStringRef(codeAt(Address)).take_while([](char Byte) {
      return (Byte & 0xf0) == 0x40 ||
             StringRef("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3")
                 .contains(Byte);
    });
  }

  bool model(const MCInst &Inst, uint64_t Address, uint64_t Size,
             Effects &Out) const override {
    StringRef Name = name(Inst);
    uint64_t Next = Address + Size;
    // LLVM overlooks an operand-size prefix in these.
    if (StringRef Prefixes = prefixesAt(Address);
        Prefixes.contains('\x66') &&
        (Prefixes.find_first_of("\xf2\xf3") != StringRef::npos ||
         Name.starts_with("LEAVE")))
      return false;
    if (Name == "LEA64r" || Name == "LEA64_32r") {
      write(Inst.getOperand(0), address(Inst, 1, Next, Out),
            Name == "LEA64r" ? 8 : 4, Out);
    } else if (Name == "SETCCr") {
      Out.push_back({Op::Either, Temp2, imm(0), imm(1)});
      write(Inst.getOperand(0), reg(Temp2), 1, Out);
    } else if (Name == "XCHG64rr") {
      Reg First = whole(Inst.getOperand(0)), Second = whole(Inst.getOperand(1));
      Out.push_back({Op::Copy, Temp2, reg(First)});
      Out.push_back({Op::Copy, First, reg(Second)});
      Out.push_back({Op::Copy, Second, reg(Temp2)});
    } else if (Name == "CDQE") {
      Out.push_back({Op::SignExtend, RAX, reg(RAX), {}, 4});
    } else if (Name.starts_with("LOOP")) {
      Out.push_back({Op::Forget, RCX});
    } else if (!Name.starts_with("NOOP")) {
      Opcode Code(Name);
      return modelMove(Inst, Code, Next, Out) ||
             modelArithmetic(Inst, Code, Next, Out) ||
             modelStack(Inst, Code, Next, Out);
    }
    return true;
  }

  bool isString(const MCInst &Inst) const {
    return is_contained({"MOVS", "STOS", "LODS", "SCAS", "CMPS", "INS", "OUTS"},
                        name(Inst).drop_back());
  }

  /// How many bytes its memory operand has; zero if that varies. Of LLVM's
  /// tables, only the printer's know.
  uint8_t storeSize(const MCInst &Inst) const {
    std::string Text = print(Inst);
    StringRef Before = StringRef(Text).split(" ptr ").first;
    return StringSwitch<uint8_t>(Before.substr(Before.find_last_of(" \t") + 1))
        .Case("byte", 1)
        .Case("word", 2)
        .Case("dword", 4)
        .Case("qword", 8)
        .Case("tbyte", 10)
        .Case("xmmword", 16)
        .Case("ymmword", 32)
        .Case("zmmword", 64)
        .Default(0);
  }

  bool modelUnknownStore(const MCInst &Inst, uint64_t Next,
                         Effects &Out) const override {
    const MCInstrDesc &Desc = describe(Inst);
    StringRef Name = name(Inst);
    if (isString(Inst) || Name.contains("MASKMOVDQU") ||
        Name.starts_with("MMX_MASKMOVQ")) {
      Out.push_back({Op::Overwrite, NoReg, reg(RDI)});
      return true;
    }
    if (Name == "ENTER" || Name.starts_with("PUSH")) {
      Out.push_back({Op::Scatter, NoReg, reg(RSP)});
      return true;
    }

    auto IsMemory = [](const MCOperandInfo &Info) {
      return Info.OperandType == MCOI::OPERAND_MEMORY;
    };
    // Their operand is not where they store, or not all of it.
    if (count_if(Desc.operands(), IsMemory) != MemoryOperands ||
        Name.starts_with("MOVDIR64B") || Name.starts_with("ENQCMD") ||
        Name.starts_with("POP") || Name.starts_with("TILESTORE") ||
        Name.contains("SCATTER") ||
        (Name.starts_with("BT") && Name.ends_with("mr")))
      return false;
    Operand Where = address(
        Inst, find_if(Desc.operands(), IsMemory) - Desc.operands().begin(),
        Next, Out);
    if (uint8_t Size = storeSize(Inst))
      Out.push_back({Op::Store, NoReg, Where, reg(Unknowable), Size});
    else
      Out.push_back({Op::Overwrite, NoReg, Where});
    return true;
  }

  uint64_t unlistedOutputs(const MCInst &Inst,
                           uint64_t Address) const override {
    // Hypercalls, and others whose meaning depends on the processor.
    if (toStringRef(codeAt(Address))
            .drop_front(prefixesAt(Address).size())
            .starts_with("\x0f\x01"))
      return regBit(RAX) | regBit(RCX) | regBit(RDX);
    // A repeat prefix is no part of the opcode, so its counter is missing.
    if (isString(Inst))
      return regBit(RCX);
    StringRef Name = name(Inst);
    if (Name == "ENTER" || Name.starts_with("LEAVE"))
      return regBit(RSP) | regBit(RBP);
    if (Name.starts_with("PUSH") ||
        (Name.starts_with("POP") && !Name.starts_with("POPCNT")))
      return regBit(RSP);
    return 0;
  }
};

} // namespace

std::unique_ptr<Target> createX86Target(const Image &Program) {
  return std::make_unique<X86Target>(Program);
}

} // namespace sysweir
