// Instructions of every opcode that LLVM decodes, found by mutating bytes.

#ifndef SYSWEIR_TESTS_ENCODINGS_H
#define SYSWEIR_TESTS_ENCODINGS_H

#include "sysweir/Image.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include <map>
#include <random>

using Dice = std::mt19937_64;

template <class Items> const auto &pick(Dice &Roll, const Items &From) {
  return From[Roll() % std::size(From)];
}

struct Opcode {
  llvm::StringRef Name;
  bool MayStore = false;
  std::vector<std::vector<uint8_t>> Samples;
};

/// LLVM's own view, apart from the analysis.
class Encodings {
public:
  /// The analysis must have registered the back ends.
  explicit Encodings(sysweir::Arch Machine);

  std::map<unsigned, Opcode> explore(Dice &Roll, unsigned Tries) const;
  /// Gives the opcode's number and the instruction's size, or two zeros.
  std::pair<unsigned, uint64_t> decode(sysweir::Bytes Code) const;

private:
  std::vector<uint8_t> fresh(Dice &Roll) const;

  bool IsX86;
  std::unique_ptr<llvm::MCRegisterInfo> Registers;
  std::unique_ptr<llvm::MCAsmInfo> AsmInfo;
  std::unique_ptr<llvm::MCSubtargetInfo> Subtarget;
  std::unique_ptr<llvm::MCInstrInfo> Instructions;
  std::unique_ptr<llvm::MCContext> Context;
  std::unique_ptr<llvm::MCDisassembler> Disassembler;
};

#endif
