// SPDX-License-Identifier: MIT

#include "sysweir/Bpf.h"
#include <gtest/gtest.h>
#include <random>
#include <sys/mman.h>
#include <sys/socket.h>

using namespace llvm;
using namespace sysweir;

namespace {

using Actions = std::set<uint32_t>;
using Names = std::set<std::string>;
constexpr Arch X86 = Arch::X86_64;
constexpr uint32_t Allow = SECCOMP_RET_ALLOW, Kill = SECCOMP_RET_KILL_PROCESS;

/// Rules for so few bits that every value can be tried, in both halves.
constexpr uint64_t Bits = 7 | uint64_t(3) << 40;
uint64_t valueNumber(uint64_t N) { return (N & 7) | (N >> 3 << 40); }
constexpr unsigned Values = 32;

Rules someRules(std::mt19937_64 &Random) {
  Rules Some(1 + Random() % 4);
  for (Rule &R : Some) {
    uint64_t Half = Random();
    R.Mask = (Half | Random()) & Bits;
    R.Value = Random() & R.Mask;
  }
  return Some;
}

bool meets(const Rules &Some, uint64_t Value) {
  return any_of(Some, [&](Rule R) { return (Value & R.Mask) == R.Value; });
}

uint32_t number(StringRef Name) { return *syscallNumber(X86, Name); }

TEST(Rules, SimplifyingLosesNoValueAndCoveringIsTrue) {
  std::mt19937_64 Random;
  for (int Round = 0; Round < 2000; ++Round) {
    Rules A = someRules(Random), B = someRules(Random);
    for (unsigned N = 0; N < Values; ++N) {
      uint64_t Value = valueNumber(N);
      ASSERT_EQ(meets(simplify(A), Value), meets(A, Value));
      ASSERT_GE(meets(simplify(A, 1), Value), meets(A, Value));
      ASSERT_TRUE(!covers(A, B) || meets(A, Value) >= meets(B, Value));
    }
  }
}

TEST(Rules, FilterAgreesWithThemOnEveryValue) {
  std::mt19937_64 Random;
  uint32_t Call = number("mprotect");
  for (int Round = 0; Round < 300; ++Round) {
    Rules Some = someRules(Random), Gone = someRules(Random);
    AllowedCalls Calls{X86};
    Calls.add(Call, {{2, Some}});
    Calls.remove(Call, 2, Gone[0]);
    BpfProgram Program = cantFail(compileBpf(Calls, {Kill}));
    for (unsigned N = 0; N < Values; ++N) {
      uint64_t Value = valueNumber(N);
      bool IsAllowed = meets(Some, Value) && !meets({Gone[0]}, Value);
      ASSERT_EQ(Calls.allows(Call, 2, {UINT64_MAX, Value}), IsAllowed);
      ASSERT_EQ(possibleActions(Program, X86, Call, 2, {UINT64_MAX, Value}),
                Actions{IsAllowed ? Allow : Kill});
    }
  }
}

TEST(Rules, WidthsAreThoseThatTheKernelReads) {
  EXPECT_EQ(argumentMask(X86, number("socket"), 0), UINT32_MAX);
  EXPECT_EQ(argumentMask(X86, number("mprotect"), 2), UINT64_MAX);
  EXPECT_EQ(argumentMask(X86, number("open"), 2), UINT16_MAX);
  EXPECT_EQ(argumentMask(X86, number("open"), 0), 0U);
  EXPECT_EQ(argumentMask(X86, number("getpid"), 0), 0U);
}

TEST(Powers, ALoaderMapsCodeWithoutMakingAny) {
  AllowedCalls Calls{X86};
  Calls.add(number("mmap"), {{2, {{UINT64_MAX, PROT_READ | PROT_EXEC}}}});
  EXPECT_EQ(powersOf(Calls), Names{"make-code"});
  Calls.LoadsLibraries = true;
  EXPECT_EQ(powersOf(Calls), Names{});
  Calls.add(number("mprotect"));
  EXPECT_EQ(powersOf(Calls), Names{"make-code"});
}

TEST(Powers, ARingIsNoWayAroundADenial) {
  for (StringRef Name : {"write-files", "connect", "listen", "AF_PACKET"}) {
    BpfProgram Denial =
        cantFail(compileDenial(X86, cantFail(parseDenial(X86, false, {Name}))));
    EXPECT_EQ(possibleActions(Denial, X86, number("io_uring_setup")),
              Actions{SECCOMP_RET_ERRNO});
    EXPECT_EQ(possibleActions(Denial, X86, number("read")), Actions{Allow});
    EXPECT_EQ(possibleActions(Denial, Arch::AArch64, 0).count(Allow), 0U);
  }
}

} // namespace
