// SPDX-License-Identifier: MIT
//
// Reads the tables that a runtime finds in its program's memory.

#ifndef SYSWEIR_LIB_LOAD_READER_H
#define SYSWEIR_LIB_LOAD_READER_H

#include "sysweir/Image.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Support/DataExtractor.h"

namespace sysweir {

/// Past the end of the segment it reads zeros.
struct Reader {
  Reader(const Image &Program, uint64_t Address)
      : Data(Program.initial(Address, SIZE_MAX), /*IsLittleEndian=*/true, 8),
        Begin(Address) {}

  uint64_t address() const { return Begin + Offset; }
  uint64_t number(unsigned Size) { return Data.getUnsigned(&Offset, Size); }
  uint64_t leb128() { return Data.getULEB128(&Offset); }

  uint64_t pointer(uint8_t Encoding) {
    using namespace llvm::dwarf;
    if (Encoding == DW_EH_PE_omit)
      return 0;
    uint64_t Base = (Encoding & 0x70) == DW_EH_PE_pcrel ? address() : 0, Value;
    unsigned Format = Encoding & 7;
    bool IsSigned = Encoding & DW_EH_PE_signed;
    unsigned Size = Format == DW_EH_PE_udata2   ? 2
                    : Format == DW_EH_PE_udata4 ? 4
                                                : 8;
    if (Format == DW_EH_PE_uleb128)
      Value = IsSigned ? Data.getSLEB128(&Offset) : leb128();
    else
      Value = IsSigned ? Data.getSigned(&Offset, Size) : number(Size);
    return Value ? Base + Value : 0;
  }

  llvm::DataExtractor Data;
  uint64_t Begin, Offset = 0;
};

} // namespace sysweir

#endif
