#include "sysweir/Facts.h"
#include "llvm/ADT/StringExtras.h"
#include "gtest/gtest.h"

using namespace llvm;
using namespace sysweir;

static std::string sampleUnit() {
  FunctionFacts F;
  F.InlineAssembly = {{{0, 1}, 5}};
  F.IndirectJumps = {{1, {0, 2}}};
  F.NoReturnCalls = {2};
  F.PrivateSlots = {{-24, 8}};
  F.Flows = {{Place::numbered(Place::Local, 7), Place::field("name"),
              FunctionFacts::Flow::Load, StridedOffset::of(-8, 24, true), 16},
             {{Place::Address, 2}, {Place::Argument, 1, 3}}};
  const uint64_t Addresses[] = {0x1000, 0x1010, 0x2000};
  EncodedFunction Unit = encodeFunction(F, std::size(Addresses));
  return Unit.Head +
         std::string(reinterpret_cast<const char *>(Addresses),
                     sizeof(Addresses)) +
         Unit.Body;
}

static std::string errorOf(StringRef Section) {
  return toString(decodeFacts(arrayRefFromStringRef(Section)).takeError());
}

TEST(Facts, IndicesBecomeAddresses) {
  Facts All =
      cantFail(decodeFacts(arrayRefFromStringRef(sampleUnit() + sampleUnit())));
  ASSERT_EQ(All.Functions.size(), 2U);
  const FunctionFacts &F = All.Functions[1];
  EXPECT_EQ(F.Anchor, 0x1000U);
  EXPECT_EQ(F.InlineAssembly.at(0), (Range{0x1000, 0x1010}));
  EXPECT_EQ(F.InlineAssembly.at(0).Outputs, 5U);
  EXPECT_EQ(F.IndirectJumps.at(0).Targets,
            (std::vector<uint64_t>{0x1000, 0x2000}));
  EXPECT_EQ(F.PrivateSlots.at(0).Offset, -24);
  EXPECT_EQ(F.Flows.at(0).From.Number, 7U);
  EXPECT_EQ(F.Flows.at(0).To.key(), Place::field("name").key());
  EXPECT_EQ(F.Flows.at(0).Shift.key(), (StridedOffset{-8, 24, true}).key());
  EXPECT_EQ(F.Flows.at(0).Size, 16);
  EXPECT_EQ(F.Flows.at(1).From.Symbol, 0x2000U);
  EXPECT_EQ(F.Flows.at(1).To.Slot, 3);
}

TEST(Facts, LayoutComesBack) {
  Layout L = {{{0x40, 8, Layout::Symbol::Function, "main"}},
              {{0x10, 0x50}},
              {{0x44, 0xc, {0x10, 0x20}, Layout::Reference::Indirect}}};
  Layout Back =
      cantFail(decodeFacts(arrayRefFromStringRef(encodeLayout(L)))).Linked;
  EXPECT_EQ(Back.Symbols.at(0).Name, "main");
  EXPECT_EQ(Back.Chunks, L.Chunks);
  EXPECT_EQ(Back.References.at(0).Target, 0xcU);
  EXPECT_EQ(Back.References.at(0).Extent, L.References[0].Extent);
}

TEST(Facts, EveryTruncationIsRefused) {
  std::string Unit = sampleUnit();
  for (size_t Size = 1; Size < Unit.size(); ++Size) {
    std::string Cut = Unit.substr(0, Size);
    EXPECT_NE(errorOf(Cut), "") << Size;
    Cut[0] = static_cast<char>(Size);
    EXPECT_NE(errorOf(Cut), "") << Size;
  }
}

TEST(Facts, ValuesOutOfRangeAreRefused) {
  std::string Unit = sampleUnit();
  // A slot, a symbol's index, and a kind of place.
  for (size_t FromEnd : {1, 2, 3}) {
    std::string Bad = Unit;
    Bad[Bad.size() - FromEnd] = 20;
    EXPECT_EQ(errorOf(Bad), "damaged facts: a unit does not decode");
  }
  EXPECT_EQ(errorOf(encodeLayout({{}, {{8, 9}, {1, 2}}, {}})),
            "damaged facts: addresses are out of order");
}
