// SPDX-License-Identifier: MIT
//
// AArch64. LLVM does not install its opcode numbers, so instructions are known
// by name: a mnemonic, a register class, and the form, as in ADDXri.

#include "target/Target.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/Endian.h"

using namespace llvm;

namespace sysweir {
namespace {

enum : Reg {
  X0 = 0,
  X2 = 2,
  X8 = 8,
  X16 = 16,
  X17 = 17,
  X19 = 19,
  FP = 29,
  LR = 30,
  SP = 31
};

constexpr int64_t DebugTrapCode = 0xf000;

using Op = Operation;
constexpr auto reg = Operand::reg;
constexpr auto imm = Operand::imm;

int64_t powerOfTwo(unsigned Exponent) {
  return static_cast<int64_t>(uint64_t(1) << (Exponent & 63));
}

/// The N:immr:imms field of a logical instruction: a rotated run of ones,
/// repeated across the register.
int64_t bitMask(uint64_t Field) {
  unsigned Rotation = Field >> 6 & 63, Ones = Field & 63;
  unsigned Size = bit_floor(unsigned(Field >> 12 << 6 | (~Ones & 63)));
  if (Size < 2)
    return 0;
  uint64_t Element = maskTrailingOnes<uint64_t>((Ones & (Size - 1)) + 1);
  for (unsigned Filled = Size; Filled < 64; Filled *= 2)
    Element |= Element << Filled;
  return static_cast<int64_t>(rotr(Element, int(Rotation)));
}

/// A load or store of one or two registers.
struct Transfer {
  bool IsLoad = false, IsPair = false, IsUnscaled = false, IsSigned = false;
  /// Of the register and of the memory, in bytes.
  uint8_t Width = 0, Size = 0;
  StringRef Form;

  static std::optional<Transfer> parse(StringRef Name) {
    Transfer T;
    T.IsLoad = Name.consume_front("LD");
    if (!T.IsLoad && !Name.consume_front("ST"))
      return std::nullopt;
    T.IsUnscaled = Name.consume_front("UR");
    T.IsPair =
        !T.IsUnscaled && (Name.consume_front("P") || Name.consume_front("NP"));
    if (!T.IsUnscaled && !T.IsPair && !Name.consume_front("R"))
      return std::nullopt;

    StringRef Class = Name.take_while(isUpper);
    T.Form = Name.drop_front(Class.size());
    T.IsSigned = Class.size() > 1 && Class[0] == 'S';
    T.Width = Class == "SW" || Class.ends_with("X") ? 8 : 4;
    T.Size = StringSwitch<uint8_t>(Class)
                 .Cases("B", "BB", "SBW", "SBX", 1)
                 .Cases("H", "HH", "SHW", "SHX", 2)
                 .Cases("W", "S", "SW", 4)
                 .Cases("X", "D", 8)
                 .Case("Q", 16)
                 .Default(0);
    if (!T.Size ||
        !is_contained({"i", "ui", "pre", "post", "roW", "roX"}, T.Form))
      return std::nullopt;
    return T;
  }
};

class AArch64Target final : public Target {
public:
  explicit AArch64Target(const Image &Program) : Target(Program) {}

  const CallingConvention &convention() const override {
    static constexpr CallingConvention Aapcs = {
        /*StackPointer=*/SP,
        /*ReturnAddress=*/LR,
        /*EntryStackOffset=*/0,
        /*CalleeSaved=*/regBit(LR) - regBit(X19),
        /*SyscallNumber=*/X8,
        /*SyscallClobbers=*/regBit(X0),
        /*InstructionAlignment=*/4,
        /*Arguments=*/{0, 1, 2, 3, 4, 5},
        /*SyscallArguments=*/{0, 1, 2, 3, 4, 5},
        /*ArgumentRegisters=*/regBit(X8) - 1,
        /*ResultRegisters=*/regBit(X2) - 1,
        /*FramePointer=*/FP};
    return Aapcs;
  }

  bool maySpellSyscall(StringRef Data) const override {
    constexpr uint32_t Svc = 0xd4000001, Comment = 0xffff << 5;
    for (; Data.size() >= 4; Data = Data.drop_front())
      if ((support::endian::read32le(Data.data()) & ~Comment) == Svc)
        return true;
    return false;
  }

  uint64_t slotOfStub(uint64_t Address) const override {
    constexpr uint32_t BtiC = 0xd503245f, Autia1716 = 0xd503219f,
                       BrX17 = 0xd61f0220;
    auto Is = [&](uint64_t At, uint32_t Word) {
      Bytes Code = Program.code(At);
      return Code.size() >= 4 && support::endian::read32le(Code.data()) == Word;
    };
    Address += 4 * Is(Address, BtiC);
    if (!Is(Address + 12 + 4 * Is(Address + 12, Autia1716), BrX17))
      return 0;
    AddressHints Found;
    decode(Address, &Found);
    decode(Address + 4, &Found);
    bool IsStub = Found.size() == 2 && Found[0].What == AddressHint::Page &&
                  Found[0].Base == X16 && Found[1].What == AddressHint::Access;
    return IsStub ? Found[0].Value + Found[1].Value : 0;
  }

private:
  Reg registerNumber(StringRef Name) const override {
    Reg Number = NoReg;
    if (Name.consume_front("X"))
      return Name.getAsInteger(10, Number) ? NoReg : Number;
    return StringSwitch<Reg>(Name)
        .Case("FP", FP)
        .Case("LR", LR)
        .Case("SP", SP)
        .Default(NoReg);
  }

  void classify(const MCInst &Inst, uint64_t Address,
                Instruction &Result) const override {
    StringRef Name = name(Inst);
    Result.IsPadding =
        (Name == "HINT" || Name == "UDF") && !Inst.getOperand(0).getImm();
    if (Name == "SVC")
      Result.What = Instruction::Syscall;
    else if (Name == "BRK" && Inst.getOperand(0).getImm() == DebugTrapCode)
      Result.What = Instruction::Breakpoint;
    else if (Name == "BRK" || Name == "UDF" || Name == "HLT")
      Result.What = Instruction::Trap;
    else if (Name == "ADR")
      Result.Target = Address + Inst.getOperand(1).getImm();
    else if (Name == "LDRXl")
      Result.Target = Address + 4 * Inst.getOperand(1).getImm();
  }

  void findTransferHints(const MCInst &Inst, const Transfer &T,
                         AddressHints &Out) const {
    unsigned First = T.Form == "pre" || T.Form == "post", Count = 1 + T.IsPair;
    Reg Base = whole(Inst.getOperand(First + Count));
    if (T.Form == "ui" && Base != SP)
      Out.push_back({AddressHint::Access,
                     uint64_t(Inst.getOperand(2).getImm()) * T.Size, Base,
                     T.Size});
    for (unsigned I = 0; I < Count && (Base == SP || Base == FP); ++I)
      if (Reg Data = whole(Inst.getOperand(First + I));
          Data != NoReg && T.Size == 8)
        Out.push_back({AddressHint::Move, T.IsLoad ? Pushed : Data,
                       T.IsLoad ? Data : Pushed});
  }

  void findAddressHints(const MCInst &Inst, uint64_t Address,
                        const Instruction &Decoded,
                        AddressHints &Out) const override {
    StringRef Name = name(Inst);
    auto Register = [&](unsigned I) { return whole(Inst.getOperand(I)); };
    auto Move = [&](Reg To, Reg From) {
      if (To != NoReg && From != NoReg)
        Out.push_back({AddressHint::Move, From, To});
    };
    if (Name == "ADRP" && Register(0) != NoReg) {
      Out.push_back(
          {AddressHint::Page,
           alignDown(Address, 4096) + 4096 * Inst.getOperand(1).getImm(),
           Register(0)});
    } else if (Name == "ADR" || Name == "LDRXl") {
      Out.push_back({Name == "ADR" ? AddressHint::Address : AddressHint::Access,
                     Decoded.Target});
    } else if (Name == "ADDXri" && !Inst.getOperand(3).getImm()) {
      Out.push_back({AddressHint::Address,
                     uint64_t(Inst.getOperand(2).getImm()), Register(1)});
    } else if (Name == "ORRXrs" || Name == "CSELXr") {
      Move(Register(0), Register(1));
      Move(Register(0), Register(2));
    } else if (Name == "FMOVXDr") {
      Move(Pushed, Register(1));
    } else if (Name == "FMOVDXr") {
      Move(Register(0), Pushed);
    } else if (std::optional<Transfer> T = Transfer::parse(Name)) {
      findTransferHints(Inst, *T, Out);
    }
  }

  Operand read(const MCOperand &From, Reg Temp, Effects &Out) const {
    if (name(From).ends_with("ZR"))
      return imm(0);
    if (whole(From) != NoReg)
      return reg(whole(From));
    Out.push_back({Op::Forget, Temp});
    return reg(Temp);
  }

  void write(const MCOperand &To, Operand Value, uint8_t Width,
             Effects &Out) const {
    if (whole(To) == NoReg)
      return;
    if (Width == 4 && Value.Register == NoReg)
      Out.push_back({Op::Copy, whole(To), imm(uint32_t(Value.Immediate))});
    else
      Out.push_back({Width == 4 ? Op::ZeroExtend : Op::Copy,
                     whole(To),
                     Value,
                     {},
                     Width});
  }

  bool modelTransfer(const MCInst &Inst, Effects &Out) const {
    std::optional<Transfer> T = Transfer::parse(name(Inst));
    if (!T)
      return false;
    bool WritesBack = T->Form == "pre" || T->Form == "post";
    unsigned First = WritesBack, Count = 1 + T->IsPair;
    Reg Base = whole(Inst.getOperand(First + Count));
    const MCOperand &Offset = Inst.getOperand(First + Count + 1);
    // The architecture leaves open which of the two it gets.
    if (T->IsLoad && T->IsPair &&
        Inst.getOperand(First).getReg() == Inst.getOperand(First + 1).getReg())
      return false;

    if (Offset.isReg()) {
      bool IsSigned = Inst.getOperand(3).getImm();
      Out.push_back({IsSigned ? Op::SignExtend : Op::ZeroExtend,
                     Temp1,
                     read(Offset, Temp1, Out),
                     {},
                     uint8_t(T->Form == "roW" ? 4 : 8)});
      Out.push_back({Op::Multiply, Temp1, reg(Temp1),
                     imm(Inst.getOperand(4).getImm() ? T->Size : 1)});
    } else {
      bool IsScaled = T->IsPair || T->Form == "ui";
      Out.push_back(
          {Op::Copy, Temp1, imm(Offset.getImm() * (IsScaled ? T->Size : 1))});
    }
    Out.push_back({Op::Add, Temp1, reg(Base), reg(Temp1)});
    Out.push_back({Op::Copy, Temp0, reg(T->Form == "post" ? Base : Temp1)});

    for (unsigned I = 0; I < Count; ++I) {
      const MCOperand &Data = Inst.getOperand(First + I);
      if (I)
        Out.push_back({Op::Add, Temp0, reg(Temp0), imm(T->Size)});
      if (!T->IsLoad) {
        Out.push_back(
            {Op::Store, NoReg, reg(Temp0), read(Data, Temp2, Out), T->Size});
      } else if (whole(Data) != NoReg) {
        Out.push_back({Op::Load, Temp2, reg(Temp0), {}, T->Size});
        if (T->IsSigned)
          Out.push_back({Op::SignExtend, Temp2, reg(Temp2), {}, T->Size});
        write(Data, reg(Temp2), T->Width, Out);
      }
    }
    if (WritesBack)
      Out.push_back({Op::Copy, Base, reg(Temp1)});
    return true;
  }

  /// The second source of an arithmetic or logical instruction.
  std::optional<Operand> rightOperand(const MCInst &Inst, StringRef Form,
                                      bool IsLogical, Effects &Out) const {
    const MCOperand &Right = Inst.getOperand(2);
    if (Form == "ri" && IsLogical)
      return imm(bitMask(Right.getImm()));
    // The low bits hold an amount, and the rest say how to shift or extend.
    int64_t Modifier = Inst.getOperand(3).getImm();
    if (Form == "ri")
      return imm(Right.getImm() * powerOfTwo(Modifier));
    if (Form == "rs" && Modifier >= 64)
      return std::nullopt;

    Operand Value = read(Right, Temp1, Out);
    if (Form != "rs") {
      Out.push_back({Modifier & 32 ? Op::SignExtend : Op::ZeroExtend,
                     Temp1,
                     Value,
                     {},
                     uint8_t(1 << (Modifier >> 3 & 3))});
      Value = reg(Temp1);
      Modifier &= 7;
    }
    Out.push_back({Op::Multiply, Temp1, Value, imm(powerOfTwo(Modifier))});
    return reg(Temp1);
  }

  /// Leaves the result in Temp2.
  bool compute(const MCInst &Inst, StringRef Mnemonic, StringRef Form,
               uint8_t Width, Effects &Out) const {
    auto Source = [&](unsigned I, Reg Temp) {
      return read(Inst.getOperand(I), Temp, Out);
    };
    auto Immediate = [&](unsigned I) { return Inst.getOperand(I).getImm(); };
    auto What = StringSwitch<Op::Kind>(Mnemonic)
                    .Cases("ADD", "ADDS", Op::Add)
                    .Cases("SUB", "SUBS", Op::Subtract)
                    .Cases("AND", "ANDS", Op::And)
                    .Case("ORR", Op::Or)
                    .Case("EOR", Op::Xor)
                    .Default(Op::Forget);

    if (What != Op::Forget && is_contained({"ri", "rs", "rx", "rx64"}, Form)) {
      std::optional<Operand> Right = rightOperand(
          Inst, Form, What != Op::Add && What != Op::Subtract, Out);
      if (!Right)
        return false;
      Out.push_back({What, Temp2, Source(1, Temp0), *Right});
    } else if (Mnemonic == "MOVK") {
      int64_t Unit = powerOfTwo(Immediate(3));
      Out.push_back({Op::And, Temp2, Source(1, Temp0),
                     imm(int64_t(~(uint64_t(Unit) * 0xffff)))});
      Out.push_back({Op::Or, Temp2, reg(Temp2),
                     imm(int64_t(uint64_t(Unit) * Immediate(2)))});
    } else if (is_contained({"CSEL", "CSINC", "CSINV", "CSNEG"}, Mnemonic)) {
      Op::Kind Change = Mnemonic == "CSINV"   ? Op::Xor
                        : Mnemonic == "CSNEG" ? Op::Multiply
                                              : Op::Add;
      Out.push_back({Change, Temp1, Source(2, Temp1),
                     imm(Change == Op::Add ? Mnemonic == "CSINC" : -1)});
      Out.push_back({Op::Either, Temp2, Source(1, Temp0), reg(Temp1)});
    } else if (Mnemonic == "UBFM" || Mnemonic == "SBFM") {
      // Only the forms that extend, or shift left.
      int64_t Rotation = Immediate(2), Bits = Immediate(3) + 1;
      if (Rotation && Rotation < Bits)
        return false;
      if (Mnemonic == "UBFM" && Bits != 32)
        Out.push_back({Op::And, Temp2, Source(1, Temp0),
                       imm(maskTrailingOnes<uint64_t>(Bits))});
      else if (Bits == 8 || Bits == 16 || Bits == 32)
        Out.push_back({Mnemonic == "UBFM" ? Op::ZeroExtend : Op::SignExtend,
                       Temp2,
                       Source(1, Temp0),
                       {},
                       uint8_t(Bits / 8)});
      else
        return false;
      Out.push_back({Op::Multiply, Temp2, reg(Temp2),
                     imm(powerOfTwo(Rotation ? 8 * Width - Rotation : 0))});
    } else if (is_contained({"MADD", "SMADDL", "UMADDL"}, Mnemonic)) {
      Op::Kind Extend = Mnemonic == "SMADDL" ? Op::SignExtend : Op::ZeroExtend;
      uint8_t Size = Mnemonic == "MADD" ? 8 : 4;
      Out.push_back({Extend, Temp0, Source(1, Temp0), {}, Size});
      Out.push_back({Extend, Temp1, Source(2, Temp1), {}, Size});
      Out.push_back({Op::Multiply, Temp2, reg(Temp0), reg(Temp1)});
      Out.push_back({Op::Add, Temp2, Source(3, Temp0), reg(Temp2)});
    } else {
      return false;
    }
    return true;
  }

  bool modelComparison(const MCInst &Inst, Effects &Out) const {
    StringRef Mnemonic = name(Inst).take_while(isUpper);
    StringRef Form = name(Inst).drop_front(Mnemonic.size());
    uint8_t Size = Mnemonic.ends_with("W") ? 4 : 8;
    bool Masks = Mnemonic.drop_back() == "ANDS";
    if ((!Masks && Mnemonic.drop_back() != "SUBS") ||
        !is_contained({"ri", "rs", "rx", "rx64"}, Form))
      return false;
    std::optional<Operand> Right = rightOperand(Inst, Form, Masks, Out);
    if (!Right)
      return false;
    Operand Left = read(Inst.getOperand(1), Temp0, Out);
    if (Masks) {
      Out.push_back({Op::And, Temp0, Left, *Right});
      Left = reg(Temp0);
      Right = imm(0);
    }
    Out.push_back({Op::Compare, Flags, Left, *Right, Size});
    // It clears the carry, which here means "below".
    if (Masks)
      Out.push_back({Op::Or, Flags, reg(Flags), imm(Below)});
    return true;
  }

  void modelControl(const MCInst &Inst, uint64_t, Effects &Out) const override {
    // By pairs of condition codes; zero where Relations do not decide them.
    constexpr uint16_t Conditions[] = {anyOf(Equal),
                                       uint16_t(~anyOf(Below)),
                                       anyOf(Negative),
                                       0,
                                       uint16_t(~anyOf(Below | Equal)),
                                       uint16_t(~anyOf(Less)),
                                       uint16_t(~anyOf(Less | Equal)),
                                       0};
    StringRef Name = name(Inst);
    auto Decide = [&](Reg Relations, uint16_t Table, bool Inverts) {
      Out.push_back(
          {Op::Decide, Outcome, reg(Relations), imm(Inverts ? ~Table : Table)});
    };
    if (Name == "Bcc") {
      int64_t Code = Inst.getOperand(0).getImm();
      if (uint16_t Table = Conditions[Code / 2 % 8])
        Decide(Flags, Table, Code % 2);
    } else if (is_contained({"CBZ", "CBNZ", "TBZ", "TBNZ"}, Name.drop_back())) {
      Operand Tested = read(Inst.getOperand(0), Temp0, Out);
      if (Name[0] == 'T') {
        Out.push_back({Op::And, Temp0, Tested,
                       imm(powerOfTwo(Inst.getOperand(1).getImm()))});
        Tested = reg(Temp0);
      }
      Out.push_back({Op::Compare, Temp0, Tested, imm(0),
                     uint8_t(Name.ends_with("W") ? 4 : 8)});
      Decide(Temp0, anyOf(Equal), Name.contains('N'));
    } else if (Name == "BR" || Name == "BLR") {
      Out.push_back({Op::Copy, Outcome, read(Inst.getOperand(0), Temp0, Out)});
    } else if ((sets(Inst, "NZCV") || Name == "MSR") &&
               !modelComparison(Inst, Out)) {
      Out.push_back({Op::Forget, Flags});
    }
  }

  bool model(const MCInst &Inst, uint64_t Address, uint64_t,
             Effects &Out) const override {
    StringRef Name = name(Inst);
    // Signing a return address leaves it the return address.
    if (is_contained({"PACIASP", "PACIBSP", "AUTIASP", "AUTIBSP", "XPACLRI"},
                     Name))
      return true;
    if (Name == "HINT")
      return !is_contained({8, 10, 12, 14, 40}, Inst.getOperand(0).getImm());
    if (Name == "RET") {
      Out.push_back({Op::Copy, LR, read(Inst.getOperand(0), Temp0, Out)});
      return true;
    }
    if (Name == "ADR" || Name == "ADRP") {
      uint64_t Unit = Name == "ADR" ? 1 : 4096;
      write(Inst.getOperand(0),
            imm(int64_t(alignDown(Address, Unit) +
                        Unit * Inst.getOperand(1).getImm())),
            8, Out);
      return true;
    }

    StringRef Mnemonic = Name.take_while(isUpper);
    StringRef Form = Name.drop_front(Mnemonic.size());
    uint8_t Width = Mnemonic.consume_back("W") ? 4 : 8;
    if (Width == 8 && !Mnemonic.consume_back("X") &&
        !Mnemonic.ends_with("MADDL"))
      return modelTransfer(Inst, Out);

    if (Mnemonic == "MOVZ" || Mnemonic == "MOVN") {
      uint64_t Value = uint64_t(Inst.getOperand(1).getImm())
                       << Inst.getOperand(2).getImm();
      write(Inst.getOperand(0),
            imm(int64_t(Mnemonic == "MOVN" ? ~Value : Value)), Width, Out);
    } else if (compute(Inst, Mnemonic, Form, Width, Out)) {
      write(Inst.getOperand(0), reg(Temp2), Width, Out);
    } else {
      return modelTransfer(Inst, Out);
    }
    return true;
  }

  /// Atomics, exclusives and vector lanes address by one register alone.
  bool modelUnknownStore(const MCInst &Inst, uint64_t,
                         Effects &Out) const override {
    std::string Text = print(Inst);
    StringRef Address = StringRef(Text).split(", [").second;
    if (!describe(Inst).mayStore() || Address.empty() ||
        Address.split(']').first.contains(','))
      return false;
    size_t Before = Out.size();
    for (auto [Info, Given] : zip(describe(Inst).operands(), Inst))
      if (className(Info) == "GPR64sp" && Given.isReg())
        Out.push_back({Op::Overwrite, NoReg, reg(whole(Given))});
    return Out.size() != Before;
  }

  uint64_t unlistedOutputs(const MCInst &Inst, uint64_t) const override {
    // These hints sign or authenticate x17, and report features in x16.
    return name(Inst) == "HINT" ? regBit(X16) | regBit(X17) : 0;
  }
};

} // namespace

std::unique_ptr<Target> createAArch64Target(const Image &Program) {
  return std::make_unique<AArch64Target>(Program);
}

} // namespace sysweir
