#include "Encodings.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCTargetOptions.h"
#include "llvm/MC/TargetRegistry.h"

using namespace llvm;

static constexpr size_t SamplesPerOpcode = 32, LongestInstruction = 15;

Encodings::Encodings(sysweir::Arch Machine)
    : IsX86(Machine == sysweir::Arch::X86_64) {
  std::string Name = (archName(Machine) + "-unknown-linux").str(), Problem;
  const Target *Backend = TargetRegistry::lookupTarget(Name, Problem);
  Registers.reset(Backend->createMCRegInfo(Name));
  AsmInfo.reset(Backend->createMCAsmInfo(*Registers, Name, MCTargetOptions()));
  Subtarget.reset(
      Backend->createMCSubtargetInfo(Name, "", IsX86 ? "" : "+all"));
  Instructions.reset(Backend->createMCInstrInfo());
  Context = std::make_unique<MCContext>(Triple(Name), AsmInfo.get(),
                                        Registers.get(), Subtarget.get());
  Disassembler.reset(Backend->createMCDisassembler(*Subtarget, *Context));
}

std::pair<unsigned, uint64_t> Encodings::decode(sysweir::Bytes Code) const {
  MCInst Inst;
  uint64_t Size = 0;
  if (!Disassembler->getInstruction(Inst, Size, Code, 0, nulls()))
    return {};
  return {Inst.getOpcode(), Size};
}

/// On x86, the prefixes and escapes that open each of the opcode maps.
std::vector<uint8_t> Encodings::fresh(Dice &Roll) const {
  static const std::vector<uint8_t> Prefixes = {0x66, 0x66, 0xf2, 0xf3,
                                                0x67, 0xf0, 0x64, 0x2e};
  static const std::vector<std::vector<uint8_t>> Escapes = {
      {}, {}, {0x0f}, {0x0f}, {0x0f, 0x38}, {0x0f, 0x3a}, {0xc4}, {0x62}};
  std::vector<uint8_t> Code;
  if (!IsX86)
    return Code;
  while (Roll() % 3 == 0)
    Code.push_back(pick(Roll, Prefixes));
  if (Roll() % 2)
    Code.push_back(0x40 + Roll() % 16);
  append_range(Code, pick(Roll, Escapes));
  return Code;
}

/// Clearing bits makes offsets small, so that stores hit the frame.
static void mutate(Dice &Roll, std::vector<uint8_t> &Code) {
  size_t Bits = 8 * Code.size(), First = Roll() % Bits;
  unsigned How = Roll() % 4;
  size_t End = std::min(Bits, First + 1 + Roll() % (How ? 8 : 24));
  for (size_t Bit = First; Bit < End; ++Bit) {
    Code[Bit / 8] &= ~(1 << Bit % 8);
    if (How == 1 || (How > 1 && Roll() % 2))
      Code[Bit / 8] |= 1 << Bit % 8;
  }
}

std::map<unsigned, Opcode> Encodings::explore(Dice &Roll,
                                              unsigned Tries) const {
  std::map<unsigned, Opcode> Found;
  std::vector<const Opcode *> Parents;
  while (Tries--) {
    std::vector<uint8_t> Code;
    if (Parents.empty() || Roll() % 4 == 0) {
      Code = fresh(Roll);
    } else {
      Code = pick(Roll, pick(Roll, Parents)->Samples);
      mutate(Roll, Code);
    }
    while (Code.size() < LongestInstruction)
      Code.push_back(IsX86 && Roll() % 3 == 0 ? 0 : Roll());
    auto [Number, Size] = decode(Code);
    if (!Size)
      continue;
    Code.resize(Size);
    Opcode &Known = Found[Number];
    if (Known.Samples.empty()) {
      Known = {Instructions->getName(Number),
               Instructions->get(Number).mayStore()};
      Parents.push_back(&Known);
    }
    if (Known.Samples.size() < SamplesPerOpcode)
      Known.Samples.push_back(Code);
    else
      Known.Samples[Roll() % SamplesPerOpcode] = Code;
  }
  return Found;
}
