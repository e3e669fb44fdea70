// SPDX-License-Identifier: MIT
//
// The encoding of facts. Each record is described once, by a `fields` function
// that serves the writer and the reader alike.

#include "sysweir/Facts.h"
#include "formats/Records.h"
#include "sysweir/Errors.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/LEB128.h"
#include <numeric>

using namespace llvm;

namespace sysweir {
namespace {

/// Version 1 lacks the outputs of assembly, the last two kinds of flow,
/// imports, and the last kinds of symbol and of reference.
constexpr uint8_t CurrentVersion = 2;
enum UnitKind : uint8_t { FunctionUnit = 1, LayoutUnit = 2 };
/// Size, version, kind, two zero bytes, and the number of addresses.
constexpr size_t HeadSize = 12;

template <typename IO> void fields(IO &S, Place &P) {
  S.choice(P.What, Place::Field);
  if (P.hasSymbol())
    S.address(P.Symbol);
  if (P.hasSlot())
    S.choice(P.Slot, Place::AnySlot);
  if (P.hasNumber())
    S.number(P.Number, 0);
}

template <typename IO> void fields(IO &S, FunctionFacts::Flow &F) {
  S.choice(F.What, FunctionFacts::Flow::Write);
  fields(S, F.From);
  fields(S, F.To);
  if (F.What == FunctionFacts::Flow::Copy ||
      F.What > FunctionFacts::Flow::Store)
    return;
  S.number(F.Shift.Offset, 0);
  S.number(F.Shift.Stride, 0);
  if (F.Shift.Stride)
    S.choice(F.Shift.OnlyUp, true);
  if (F.What != FunctionFacts::Flow::Move)
    S.number(F.Size, 0);
}

template <typename IO> void fields(IO &S, FunctionFacts &F) {
  auto Address = [&](uint64_t &A) { S.address(A); };
  S.address(F.Anchor);
  S.list(F.InlineAssembly, [&](FunctionFacts::Assembly &Statement) {
    S.address(Statement.Begin);
    S.address(Statement.End);
    if (S.Version > 1)
      S.number(Statement.Outputs, 0);
  });
  S.list(F.IndirectJumps, [&](FunctionFacts::Jump &J) {
    S.address(J.Address);
    S.list(J.Targets, Address);
  });
  S.list(F.NoReturnCalls, Address);
  S.list(F.PrivateSlots, [&](FunctionFacts::Slot &Slot) {
    S.number(Slot.Offset, 0);
    S.number(Slot.Size, 0);
  });
  S.list(F.Flows, [&](FunctionFacts::Flow &Flow) { fields(S, Flow); });
}

template <typename IO> void fields(IO &S, Layout &L) {
  uint64_t Previous = 0;
  auto Next = [&](uint64_t &Address) {
    S.number(Address, Previous);
    Previous = Address;
  };
  S.list(L.Symbols, [&](Layout::Symbol &Symbol) {
    Next(Symbol.Address);
    S.number(Symbol.Size, 0);
    S.choice(Symbol.What, Layout::Symbol::Vtable);
    S.text(Symbol.Name);
  });
  S.list(L.Chunks, [&](Range &Chunk) {
    Next(Chunk.Begin);
    Next(Chunk.End);
  });
  S.list(L.References, [&](Layout::Reference &R) {
    Next(R.Place);
    S.number(R.Target, R.Place);
    S.number(R.Extent.Begin, R.Target);
    S.number(R.Extent.End, R.Extent.Begin);
    S.choice(R.What, Layout::Reference::TlsCall);
  });
}

class Writer {
public:
  static constexpr uint8_t Version = CurrentVersion;
  std::string Out;

  template <typename T> void number(T Value, uint64_t From) {
    uint8_t Buffer[10];
    unsigned Size = encodeSLEB128(static_cast<int64_t>(Value - From), Buffer);
    Out.append(Buffer, Buffer + Size);
  }
  template <typename T> void choice(T Value, T) { number(Value, 0); }
  void address(uint64_t Index) { number(Index, 0); }
  void text(const std::string &Text) { Out.append(Text).push_back('\0'); }
  template <typename T, typename Fn> void list(std::vector<T> &Items, Fn Each) {
    number(Items.size(), 0);
    for_each(Items, Each);
  }
};

class Reader {
public:
  const uint8_t Version;

  explicit Reader(Bytes Unit, uint32_t AddressCount)
      : Version(Unit[4]), Data(Unit, /*IsLittleEndian=*/true, 8), At(HeadSize) {
    for (uint32_t I = 0; I < AddressCount && At; ++I)
      Addresses.push_back(Data.getU64(At));
    Damaged = !all_of(Addresses, isUserAddress);
  }

  template <typename T> void number(T &Value, uint64_t From) {
    Value = static_cast<T>(From + Data.getSLEB128(At));
  }
  template <typename T> void choice(T &Value, T Last) {
    Value = static_cast<T>(below(uint64_t(Last) + 1));
  }
  void address(uint64_t &Address) {
    uint64_t Index = below(Addresses.size());
    Address = Damaged ? 0 : Addresses[Index];
  }
  void text(std::string &Text) { Text = Data.getCStrRef(At); }
  template <typename T, typename Fn> void list(std::vector<T> &Items, Fn Each) {
    // Every item takes a byte at least.
    for (uint64_t Left = below(Data.size()); Left && At && !Damaged; --Left)
      Each(Items.emplace_back());
  }

  bool finish() {
    return !errorToBool(At.takeError()) && !Damaged && Data.eof(At);
  }

private:
  uint64_t below(uint64_t Limit) {
    uint64_t Value = Data.getSLEB128(At);
    Damaged |= Value >= Limit;
    return Damaged ? 0 : Value;
  }

  DataExtractor Data;
  DataExtractor::Cursor At;
  std::vector<uint64_t> Addresses;
  bool Damaged = false;
};

template <typename T>
EncodedFunction encodeUnit(UnitKind Kind, T Record, size_t Addresses) {
  Writer Body;
  fields(Body, Record);

  std::string Head;
  raw_string_ostream Stream(Head);
  support::endian::Writer Out(Stream, endianness::little);
  Out.write<uint32_t>(HeadSize + 8 * Addresses + Body.Out.size());
  Out.write<uint8_t>(CurrentVersion);
  Out.write<uint8_t>(Kind);
  Out.write<uint16_t>(0);
  Out.write<uint32_t>(Addresses);
  return {Head, std::move(Body.Out)};
}

bool isOrdered(const Layout &L) {
  return is_sorted(L.Symbols,
                   [](auto &A, auto &B) { return A.Address < B.Address; }) &&
         is_sorted(L.Chunks,
                   [](auto &A, auto &B) { return A.Begin < B.Begin; }) &&
         is_sorted(L.References,
                   [](auto &A, auto &B) { return A.Place < B.Place; });
}

bool isInUserSpace(const Layout &L) {
  auto Fits = [](Range R) { return R.Begin <= R.End && isUserAddress(R.End); };
  return all_of(L.Chunks, Fits) &&
         all_of(L.Symbols, [&](auto &S) { return isUserAddress(S.Address); }) &&
         all_of(L.References, [&](auto &R) {
           return isUserAddress(R.Place) && Fits(R.Extent);
         });
}

} // namespace

StridedOffset StridedOffset::of(int64_t Offset, uint64_t Stride, bool OnlyUp) {
  if (!isInt<32>(Offset))
    return anywhere();
  if (!isUInt<16>(Stride))
    Stride = 1;
  if (Stride && !OnlyUp)
    Offset = mod(Offset, int64_t(Stride));
  return {int32_t(Offset), uint16_t(Stride), Stride && OnlyUp};
}

StridedOffset StridedOffset::operator+(StridedOffset Other) const {
  return of(int64_t(Offset) + Other.Offset, std::gcd(Stride, Other.Stride),
            (!Stride || OnlyUp) && (!Other.Stride || Other.OnlyUp));
}

EncodedFunction encodeFunction(const FunctionFacts &Function, size_t Symbols) {
  return encodeUnit(FunctionUnit, Function, Symbols);
}

std::string encodeLayout(const Layout &Linked) {
  EncodedFunction Unit = encodeUnit(LayoutUnit, Linked, 0);
  return Unit.Head + Unit.Body;
}

Expected<Facts> decodeFacts(Bytes Section) {
  Facts Result;
  while (!Section.empty()) {
    uint32_t Size = Section.size() < HeadSize
                        ? 0
                        : support::endian::read32le(Section.data());
    if (Size < HeadSize || Size > Section.size())
      return failure("damaged facts: a unit has the wrong size");
    uint8_t Kind = Section[5];
    if (!Section[4] || Section[4] > CurrentVersion ||
        (Kind != FunctionUnit && Kind != LayoutUnit))
      return failure("facts of an unknown version: use a newer Sysweir");

    Reader In(Section.take_front(Size), support::endian::read32le(&Section[8]));
    if (Kind == FunctionUnit)
      fields(In, Result.Functions.emplace_back());
    else
      fields(In, Result.Linked);
    if (!In.finish())
      return failure("damaged facts: a unit does not decode");
    Section = Section.drop_front(Size);
  }
  if (!isOrdered(Result.Linked))
    return failure("damaged facts: addresses are out of order");
  if (!isInUserSpace(Result.Linked))
    return failure("damaged facts: an address is out of range");
  return Result;
}

} // namespace sysweir
