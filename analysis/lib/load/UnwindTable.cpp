// SPDX-License-Identifier: MIT
//
// LLVM's reader of .eh_frame would also decode and keep every unwinding
// instruction.

#include "load/UnwindTable.h"
#include "load/Reader.h"
#include <map>

using namespace llvm;

namespace sysweir {

using namespace llvm::dwarf;

namespace {

/// What a CIE says of its FDEs.
struct Common {
  bool HasAugmentation = false, IsSignalFrame = false, HasFrame = false;
  uint8_t CodeEncoding = DW_EH_PE_absptr, HandlerEncoding = DW_EH_PE_omit;
  uint64_t Personality = 0;
};

/// Whether the next rule, before \p End, applies to the first instruction.
bool describesFrame(Reader In, uint64_t End) {
  uint64_t First = In.address() < End ? In.number(1) : 0;
  return First > DW_CFA_advance_loc4 && (First & 0xc0) != DW_CFA_advance_loc;
}

Common readCommon(Reader In, uint64_t End) {
  Common Result;
  uint64_t Version = In.number(1);
  StringRef Augmentation = In.Data.getCStrRef(&In.Offset);
  In.leb128(); // The alignments of code and of data, and the return register.
  In.leb128();
  Version == 1 ? In.number(1) : In.leb128();
  Result.IsSignalFrame = Augmentation.contains('S');
  Result.HasAugmentation = Augmentation.consume_front("z");
  uint64_t Rules = Result.HasAugmentation ? In.leb128() : 0;
  Rules += In.Offset;
  for (char Letter : Result.HasAugmentation ? Augmentation : "") {
    if (Letter == 'R')
      Result.CodeEncoding = In.number(1);
    else if (Letter == 'L')
      Result.HandlerEncoding = In.number(1);
    else if (Letter == 'P')
      Result.Personality = In.pointer(In.number(1));
  }
  // Past where the stack pointer is, and on x86-64 the return address.
  In.Offset = Rules + 3;
  In.Offset += 2 * (Reader(In).number(2) == 0x0190);
  Result.HasFrame = describesFrame(In, End);
  return Result;
}

Range findUnwindTable(const Image &Program) {
  const Image::Unwinding &Where = Program.unwinding();
  if (Where.Table || !Where.Header)
    return {Where.Table, Where.Table + Where.TableSize};
  Reader Header(Program, Where.Header);
  uint8_t Encoding = Header.number(4) >> 8;
  return {Header.pointer(Encoding), UINT64_MAX};
}

} // namespace

std::vector<UnwindEntry> readUnwindTable(const Image &Program) {
  std::vector<UnwindEntry> Entries;
  std::map<uint64_t, Common> Commons;
  for (Range Rest = findUnwindTable(Program); Rest.Begin < Rest.End;) {
    Reader In(Program, Rest.Begin);
    uint64_t Length = In.number(4), Here = In.address(), Back = In.number(4);
    if (!Length || !In.Data.isValidOffset(Length))
      break;
    Rest.Begin = Here + Length;
    if (!Back) {
      Commons[Here - 4] = readCommon(In, Rest.Begin);
      continue;
    }
    auto Shared = Commons.find(Here - Back);
    if (Shared == Commons.end())
      continue;

    const Common &C = Shared->second;
    uint64_t Begin = In.pointer(C.CodeEncoding),
             Size = In.pointer(C.CodeEncoding & 0xf);
    uint64_t Extra = C.HasAugmentation ? In.leb128() : 0,
             Rules = In.Offset + Extra,
             Handlers = Extra ? In.pointer(C.HandlerEncoding) : 0;
    In.Offset = Rules;
    Entries.push_back({Begin, Begin + Size, C.Personality, Handlers,
                       C.IsSignalFrame,
                       C.HasFrame || describesFrame(In, Rest.Begin)});
  }
  sort(Entries, [](const UnwindEntry &A, const UnwindEntry &B) {
    return A.Begin < B.Begin;
  });
  return Entries;
}

std::vector<LandingPad> readLandingPads(const Image &Program,
                                        const UnwindEntry &Entry) {
  std::vector<LandingPad> Pads;
  if (!Entry.Handlers)
    return Pads;
  Reader In(Program, Entry.Handlers);
  uint64_t Base = In.pointer(In.number(1));
  if (In.number(1) != DW_EH_PE_omit)
    In.leb128(); // Where the types are.
  uint8_t Encoding = In.number(1);
  uint64_t Size = In.leb128(), End = In.Offset + Size;
  // For each call: its start, its length, its pad and its action.
  for (uint64_t Before = 0;
       In.Offset < End && std::exchange(Before, In.Offset) != In.Offset;) {
    uint64_t Start = Entry.Begin + In.pointer(Encoding);
    uint64_t Length = In.pointer(Encoding);
    if (uint64_t Pad = In.pointer(Encoding))
      Pads.push_back(
          {(Base ? Base : Entry.Begin) + Pad, {Start, Start + Length}});
    In.leb128();
  }
  return Pads;
}

} // namespace sysweir
