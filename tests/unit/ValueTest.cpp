#include "ir/Value.h"
#include "gtest/gtest.h"

using namespace sysweir;

TEST(Value, SetsJoinAndCompute) {
  ValueDomain D;
  Value Both = D.join(D.constant(1), D.constant(2));
  EXPECT_EQ(D.binary(Operation::Add, Both, D.known({{10, 20}})),
            D.known({{11, 12, 21, 22}}));
  EXPECT_EQ(D.join(Both, Value()), Value());
  EXPECT_EQ(D.extend(D.constant(0x1ff), 1, true), D.constant(UINT64_MAX));
}

TEST(Value, ARegisterSurvivesOnlyWhatKeepsItsLowHalf) {
  ValueDomain D;
  Value Passed = D.entryRegister(7);
  EXPECT_EQ(D.extend(Passed, 4, true), Passed);
  EXPECT_EQ(D.binary(Operation::Or, D.constant(0), Passed), Passed);
  EXPECT_EQ(D.extend(Passed, 2, false), Value());
  EXPECT_EQ(D.binary(Operation::Add, Passed, D.constant(1)), Value());
  EXPECT_EQ(D.binary(Operation::Subtract, D.constant(0), Passed), Value());
}

TEST(Value, ALowByteIsNoNumberUntilItIsExtended) {
  ValueDomain D;
  Value Low = D.setLowByte(Value(), D.constant(39));
  EXPECT_EQ(D.extend(Low, 4, false).What, Value::LowByte);
  EXPECT_EQ(D.join(Low, D.constant(1)).What, Value::LowByte);
  EXPECT_EQ(D.extend(Low, 1, false), D.constant(39));
  EXPECT_EQ(D.setLowByte(D.constant(0x1ff), D.constant(2)), D.constant(0x102));
}

TEST(Value, TheStackPointerStaysOnItsStack) {
  ValueDomain D;
  EXPECT_EQ(D.binary(Operation::Subtract, Value::frame(-8), D.constant(16)),
            Value::frame(-24));
  EXPECT_EQ(D.binary(Operation::And, Value::frame(-8), D.constant(-16)).What,
            Value::Stack);
  EXPECT_EQ(D.binary(Operation::Subtract, Value::frame(0), Value()).What,
            Value::StackArray);
  EXPECT_FALSE(D.join(Value::frame(0), Value()).isOnStack());
}

TEST(Value, APointerKeepsItsBoundOnlyWhileItDescends) {
  ValueDomain D;
  Value Probing = D.join(Value::frame(-8), Value::frame(-4104));
  Value Deeper = D.binary(Operation::Subtract, Probing, D.constant(4096));
  EXPECT_EQ(Deeper, (Value{Value::FrameOrBelow, 1, -4104}));
  EXPECT_EQ(D.join(Probing, Deeper), Probing);
  EXPECT_EQ(D.join(Deeper, Probing), Value{Value::Stack});
  EXPECT_EQ(D.join(Value::frame(-16), Value::frame(-8)), Value{Value::Stack});
}

TEST(Value, AnIndexKeepsItsStride) {
  ValueDomain D;
  Range Extent = {0x100, 0x200};
  Value Entry =
      D.binary(Operation::Add, Value::table(0x108, Extent),
               D.binary(Operation::Multiply, Value(), D.constant(24)));
  EXPECT_EQ(Entry.Stride, 24U);
  EXPECT_EQ(D.join(Entry, Value::table(0x118, Extent)).Stride, 8U);
  EXPECT_EQ(ValueDomain::widen(D.known({{0, 16, 32}})).Stride, 16U);
}
