// SPDX-License-Identifier: MIT

#include "sysweir/Filter.h"
#include "formats/Encoding.h"
#include <gtest/gtest.h>

using namespace llvm;
using namespace sysweir;

namespace {

using Actions = std::set<uint32_t>;
constexpr uint32_t Allow = SECCOMP_RET_ALLOW, Kill = SECCOMP_RET_KILL_PROCESS;
constexpr sock_filter Return = BPF_STMT(BPF_RET | BPF_K, Allow);

std::string complaintAbout(const BpfProgram &Program) {
  Bytes Raw(reinterpret_cast<const uint8_t *>(Program.data()),
            Program.size() * sizeof(sock_filter));
  return toString(decodeBpf(Raw).takeError());
}

std::vector<uint8_t> twoFilters() {
  return cantFail(encodeFilters(
      Arch::X86_64, {{Xfilter{{0, 63, 64, 1023}, XFILTER_ACTION_ERRNO}},
                     {BpfProgram{Return}, true}}));
}

TEST(Filter, SurvivesEncoding) {
  std::vector<Filter> Filters =
      cantFail(decodeFilters(Arch::X86_64, twoFilters()));
  ASSERT_EQ(Filters.size(), 2U);
  EXPECT_EQ(std::get<Xfilter>(Filters[0].Rules).Allowed,
            (SyscallSet{0, 63, 64, 1023}));
  EXPECT_EQ(possibleActions(Filters[0], Arch::X86_64, 1),
            Actions{SECCOMP_RET_ERRNO});
  EXPECT_TRUE(!Filters[0].SpecAllow && Filters[1].SpecAllow);
  EXPECT_EQ(cantFail(encodeFilters(Arch::X86_64, Filters)), twoFilters());
}

TEST(Filter, RefusesEveryCutEvenWithAGoodChecksum) {
  std::vector<uint8_t> Section = twoFilters();
  Bytes In = Section;
  auto Header = take<sysfilter_header>(In);
  while (Section.size() > sizeof(Header)) {
    Section.pop_back();
    seal(Section, Header);
    EXPECT_TRUE(errorToBool(decodeFilters(Arch::X86_64, Section).takeError()));
  }
}

TEST(Filter, RefusesAnotherArchitecture) {
  EXPECT_TRUE(
      errorToBool(decodeFilters(Arch::AArch64, twoFilters()).takeError()));
}

TEST(Bpf, TreeAgreesWithItsSetAcrossLongJumps) {
  for (uint32_t Size : {0, 1, 2, 127, 128, 129, 255, 256, 257, 1000}) {
    for (uint32_t First : {0U, 1U, -2 * Size + 1}) {
      SyscallSet Set;
      while (Set.size() < Size)
        Set.insert(First + 2 * Set.size());
      BpfProgram Tree = cantFail(compileBpf({Arch::X86_64, Set}, {Kill}));
      ASSERT_EQ(complaintAbout(Tree), "");
      for (uint32_t Number = First - 2; Number != First + 2 * Size + 2;
           ++Number)
        ASSERT_EQ(possibleActions(Tree, Arch::X86_64, Number),
                  Actions{Set.count(Number) ? Allow : Kill});
      EXPECT_EQ(possibleActions(Tree, Arch::AArch64, First), Actions{Kill});
    }
  }
}

TEST(Bpf, ArgumentsMayGoEitherWay) {
  BpfProgram Program = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, 1),
      BPF_STMT(BPF_ST, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 3, 0),
      BPF_STMT(BPF_LD | BPF_MEM, 3),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 8, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, Kill),
      Return};
  ASSERT_EQ(complaintAbout(Program), "");
  EXPECT_EQ(possibleActions(Program, Arch::X86_64, 7), (Actions{Allow, Kill}));
  EXPECT_EQ(possibleActions(Program, Arch::X86_64, 8), Actions{Allow});
}

TEST(Bpf, RefusesWhatSeccompWould) {
  const sock_filter Bad[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, sizeof(seccomp_data)),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 2),
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0),
      BPF_STMT(BPF_LD | BPF_MEM, 0),
      BPF_STMT(BPF_ST, BPF_MEMWORDS),
      BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 0),
      BPF_STMT(BPF_ALU | BPF_MOD | BPF_K, 2),
      BPF_STMT(BPF_ALU | BPF_LSH | BPF_K, 32),
      BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1)};
  for (sock_filter Instruction : Bad)
    EXPECT_NE(complaintAbout({Instruction, Return}), "") << Instruction.code;
  EXPECT_NE(complaintAbout({BPF_STMT(BPF_LD | BPF_IMM, 0)}), "");
  EXPECT_NE(complaintAbout({}), "");
  EXPECT_NE(complaintAbout(BpfProgram(BPF_MAXINSNS + 1, Return)), "");
}

} // namespace
