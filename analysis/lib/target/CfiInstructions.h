// SPDX-License-Identifier: MIT
//
// The instructions that the compiler adds for the cfi layer, as words.

#ifndef SYSWEIR_LIB_TARGET_CFIINSTRUCTIONS_H
#define SYSWEIR_LIB_TARGET_CFIINSTRUCTIONS_H

#include "sysweir/Image.h"

namespace sysweir::cfi {

inline constexpr uint64_t WordSize = 4, LoadSize = 2 * WordSize,
                          PatchSize = LoadSize + WordSize;
inline constexpr uint8_t Scratch = 27, State = 28;

enum Word : uint32_t {
  Update = 0x9adc339c,        ///< pacga x28, x28, x28
  SiblingUpdate = 0x9adc33fc, ///< pacga x28, xzr, x28
  Salt = 0xf280001c,          ///< movk x28, #0
  SlotPage = 0x9000001b,      ///< adrp x27, 0
  LoadPatch = 0xb940037b,     ///< ldr w27, [x27]
  ApplyPatch = 0xca1b839c,    ///< eor x28, x28, x27, lsl #32
  /// Calls code that is not the program's, and that leaves x28 as it was.
  ForeignCall = 0xd63f0360, ///< blr x27

  /// Only the linker writes these.
  LoadLink = 0xf940037b,  ///< ldr x27, [x27]
  ApplyLink = 0xca1b039c, ///< eor x28, x28, x27
  DropLink = 0x92607f9c,  ///< and x28, x28, #0xffffffff00000000
  Nop = 0xd503201f,
};
inline constexpr unsigned SaltShift = 5, OffsetShift = 10;
inline constexpr uint32_t SaltBits = 0xffff << SaltShift,
                          OffsetBits = 0xfff << OffsetShift,
                          PageBits = 0x60ffffe0;

inline uint32_t wordAt(const Image &Program, uint64_t Address) {
  Bytes Code = Program.code(Address);
  return Program.arch() != Arch::AArch64 || Code.size() < WordSize
             ? 0
             : llvm::support::endian::read32le(Code.data());
}

inline bool isUpdate(uint32_t Word) {
  return Word == Update || Word == SiblingUpdate;
}

/// BTI, for any kind of branch.
inline bool isLandingPad(uint32_t Word) {
  return (Word & ~0xc0U) == 0xd503241f;
}

inline bool startsLoad(const Image &Program, uint64_t Address) {
  return wordAt(Program, Address) == SlotPage &&
         wordAt(Program, Address + WordSize) == LoadPatch;
}

inline bool startsPatch(const Image &Program, uint64_t Address) {
  return startsLoad(Program, Address) &&
         wordAt(Program, Address + LoadSize) == ApplyPatch;
}

/// Before or after the link.
inline bool isInstrumentation(uint32_t Word) {
  return llvm::is_contained(
             {Update, SiblingUpdate, ApplyPatch, ApplyLink, DropLink, Nop},
             Word) ||
         (Word & ~SaltBits) == Salt || (Word & ~PageBits) == SlotPage ||
         llvm::is_contained({LoadPatch, LoadLink}, Word & ~OffsetBits);
}

} // namespace sysweir::cfi

#endif
