#include "sysweir/Policy.h"
#include "sysweir/Machine.h"
#include "gtest/gtest.h"

using namespace llvm;
using namespace sysweir;

/// Each state leads to the next, and the last takes any number.
static Policy chain(unsigned Length) {
  Policy P{Arch::AArch64, SYSWEIR_LAYER_ORIGIN | SYSWEIR_LAYER_FLOW,
           SYSWEIR_LAYER_FLOW};
  Policy::Row None(Length);
  for (unsigned I = 0; I < Length; ++I)
    P.States.push_back(
        {4 * uint64_t(I), I % 100, Policy::Row(None).set((I + 1) % Length)});
  P.States.back().Number.reset();
  P.Start = Policy::Row(None).set(0);
  P.Handler = None;
  P.Landings = {{0x44, P.Start}};
  return P;
}

/// Its second state leads into a later phase, where the first has other rules.
static Policy phased() {
  Policy P = chain(3);
  P.States[2].Number = 2;
  P.States[1].Arguments = {{0, {{UINT32_MAX, 1}, {UINT32_MAX, 2}}}};
  P.Contexts = {{0, std::vector<uint16_t>(P.nodeCount(), SYSFLOW_NO_SPLIT)}};
  P.Contexts.push_back({1, P.Contexts[0].Splits});
  auto Add = [&](uint32_t In, uint32_t Node, uint32_t Context, unsigned Next,
                 ArgumentRules Arguments = {}) {
    P.Contexts[In].Splits[Node] = P.Splits.size();
    P.Splits.push_back(
        {Node, Context, Policy::Row(3).set(Next), std::move(Arguments)});
  };
  Add(0, SYSFLOW_NODE_START, 0, 0);
  Add(0, SYSFLOW_NODE_FIRST_STATE, 0, 1);
  Add(0, SYSFLOW_NODE_FIRST_STATE + 1, 1, 1, P.States[1].Arguments);
  Add(1, SYSFLOW_NODE_FIRST_STATE + 1, 1, 1, {{0, {{UINT32_MAX, 2}}}});
  return P;
}

TEST(Policy, RulesAndSplitsComeBack) {
  std::vector<uint8_t> Section = cantFail(encodePolicy(phased()));
  Policy Back = cantFail(decodePolicy(Section));
  EXPECT_EQ(cantFail(encodePolicy(Back)), Section);
  EXPECT_TRUE(Back.States[1].Arguments == phased().States[1].Arguments);
  Machine Walker(Back);
  ASSERT_EQ(Walker.phases().size(), 2U);
  EXPECT_EQ(Walker.reach(Walker.phases()[0]).Syscalls, (SyscallSet{0, 1}));
  AllowedCalls Late = Walker.reach(Walker.phases()[1]);
  EXPECT_EQ(Late.Syscalls, SyscallSet{1});
  EXPECT_FALSE(Late.allows(1, 0, {UINT32_MAX, 1}));
}

TEST(Policy, ASplitThatLeadsBackIsRefused) {
  Policy P = phased();
  P.Splits.back().Context = 0;
  EXPECT_TRUE(errorToBool(decodePolicy(cantFail(encodePolicy(P))).takeError()));
}

TEST(Policy, ComesBackAtEveryWordBoundary) {
  for (unsigned Length : {1, 63, 64, 65, 128, 129}) {
    Policy P = chain(Length),
           Back = cantFail(decodePolicy(cantFail(encodePolicy(P))));
    ASSERT_EQ(Back.States.size(), Length);
    for (auto [Is, Was] : zip_equal(Back.States, P.States))
      EXPECT_TRUE(Is.Site == Was.Site && Is.Number == Was.Number &&
                  Is.Next == Was.Next);
    EXPECT_TRUE(Back.Start == P.Start && Back.Handler == P.Handler &&
                Back.Landings.at(0).Next == P.Start);
    EXPECT_TRUE(Back.Architecture == P.Architecture &&
                Back.LogLayers == P.LogLayers);
  }
}

TEST(Policy, EqualRowsAreStoredOnce) {
  Policy P = chain(64);
  size_t Distinct = cantFail(encodePolicy(P)).size();
  for (Policy::State &S : P.States)
    S.Next = P.Start;
  EXPECT_EQ(cantFail(encodePolicy(P)).size(), Distinct - 63 * sizeof(uint64_t));
}

TEST(Policy, EveryDamagedByteIsRefused) {
  std::vector<uint8_t> Section = cantFail(encodePolicy(chain(3)));
  for (size_t I = 0; I < Section.size(); ++I) {
    EXPECT_TRUE(
        errorToBool(decodePolicy(Bytes(Section).take_front(I)).takeError()))
        << I;
    Section[I] ^= 1;
    EXPECT_TRUE(errorToBool(decodePolicy(Section).takeError())) << I;
    Section[I] ^= 1;
  }
}

TEST(Policy, TheKernelsLimitsFailTheLink) {
  EXPECT_EQ(toString(encodePolicy(chain(SYSFLOW_MAX_STATES + 1)).takeError()),
            "the policy's number of states, 16385, is past the kernel's limit "
            "of 16384: make system calls through a function such as syscall(), "
            "which all callers share, and not inline");
  Policy Far = chain(2);
  Far.States.back().Site = uint64_t(1) << 32;
  EXPECT_NE(toString(encodePolicy(Far).takeError()).find("highest address"),
            std::string::npos);
}

TEST(Policy, NamesAndNumbers) {
  EXPECT_EQ(syscallName(Arch::X86_64, 1), "write");
  EXPECT_EQ(syscallName(Arch::AArch64, 600), "syscall_sequence");
  EXPECT_EQ(syscallName(Arch::X86_64, UINT32_MAX), "-1");
  EXPECT_EQ(syscallNumber(Arch::AArch64, "Write"), 64U);
  EXPECT_EQ(syscallNumber(Arch::X86_64, "-1"), UINT32_MAX);
  EXPECT_EQ(syscallNumber(Arch::AArch64, "open"), std::nullopt);
}
