// SPDX-License-Identifier: MIT
//
// Checks a seccomp-BPF program, and runs it with the arguments left open.

#include "sysweir/Bpf.h"
#include "formats/Encoding.h"
#include <array>
#include <map>

using namespace llvm;

namespace sysweir {

/// How many instructions it skips, for each way on.
static SmallVector<uint32_t, 2> jumpsOf(sock_filter I) {
  if (BPF_CLASS(I.code) == BPF_RET)
    return {};
  if (BPF_CLASS(I.code) != BPF_JMP)
    return {0};
  if (BPF_OP(I.code) == BPF_JA)
    return {I.k};
  return {I.jt, I.jf};
}

static bool isSeccompInstruction(sock_filter I) {
  bool IsConstant = BPF_SRC(I.code) == BPF_K;
  switch (I.code) {
  case BPF_LD | BPF_W | BPF_ABS:
    return I.k < sizeof(seccomp_data) && I.k % sizeof(uint32_t) == 0;
  case BPF_LD | BPF_MEM:
  case BPF_LDX | BPF_MEM:
  case BPF_ST:
  case BPF_STX:
    return I.k < BPF_MEMWORDS;
  case BPF_LD | BPF_W | BPF_LEN:
  case BPF_LDX | BPF_W | BPF_LEN:
  case BPF_LD | BPF_IMM:
  case BPF_LDX | BPF_IMM:
  case BPF_MISC | BPF_TAX:
  case BPF_MISC | BPF_TXA:
  case BPF_ALU | BPF_NEG:
  case BPF_JMP | BPF_JA:
  case BPF_RET | BPF_K:
  case BPF_RET | BPF_A:
    return true;
  default:
    break;
  }
  switch (I.code & ~BPF_X) {
  case BPF_ALU | BPF_DIV:
    return !IsConstant || I.k;
  case BPF_ALU | BPF_LSH:
  case BPF_ALU | BPF_RSH:
    return !IsConstant || I.k < 32;
  case BPF_ALU | BPF_ADD:
  case BPF_ALU | BPF_SUB:
  case BPF_ALU | BPF_MUL:
  case BPF_ALU | BPF_AND:
  case BPF_ALU | BPF_OR:
  case BPF_ALU | BPF_XOR:
  case BPF_JMP | BPF_JEQ:
  case BPF_JMP | BPF_JGE:
  case BPF_JMP | BPF_JGT:
  case BPF_JMP | BPF_JSET:
    return true;
  default:
    return false;
  }
}

Expected<BpfProgram> decodeBpf(Bytes Instructions) {
  if (Instructions.empty() || Instructions.size() % sizeof(sock_filter) ||
      Instructions.size() > BPF_MAXINSNS * sizeof(sock_filter))
    return failure("not a seccomp-BPF program: that is 1 to " +
                   Twine(BPF_MAXINSNS) + " instructions of 8 bytes");
  BpfProgram Program;
  while (!Instructions.empty())
    Program.push_back(take<sock_filter>(Instructions));

  // For each instruction, the words of scratch memory that every path has set.
  std::vector<uint16_t> Written(Program.size() + 1, UINT16_MAX);
  Written[0] = 0;
  for (auto [At, I] : enumerate(Program)) {
    auto Refuse = [Place = At](const char *Why) {
      return failure("not a seccomp-BPF program: instruction " + Twine(Place) +
                     " " + Why);
    };
    if (!isSeccompInstruction(I))
      return Refuse("is not one that seccomp takes");
    if (I.code == BPF_ST || I.code == BPF_STX)
      Written[At] |= 1 << I.k;
    if ((I.code == (BPF_LD | BPF_MEM) || I.code == (BPF_LDX | BPF_MEM)) &&
        !(Written[At] >> I.k & 1))
      return Refuse("reads memory that nothing has written");
    for (uint32_t Skipped : jumpsOf(I)) {
      if (Skipped >= Program.size() - At - 1)
        return Refuse("leads past the end");
      Written[At + 1 + Skipped] &= Written[At];
    }
    // The kernel's checker takes a return to fall through.
    if (BPF_CLASS(I.code) == BPF_RET)
      Written[At + 1] &= Written[At];
  }
  return Program;
}

namespace {

/// The bits that do not depend on the call's arguments or address.
struct Word {
  uint32_t Known = 0, Value = 0;

  static Word exactly(uint32_t Value) { return {UINT32_MAX, Value}; }
  bool isExact() const { return Known == UINT32_MAX; }
  uint32_t highest() const { return Value | ~Known; }
};
enum { RegisterA = BPF_MEMWORDS, RegisterX, WordCount };
/// The scratch memory comes first.
using Registers = std::array<Word, WordCount>;

} // namespace

static uint32_t compute(uint16_t Operation, uint32_t Left, uint32_t Right) {
  switch (Operation) {
  case BPF_ADD:
    return Left + Right;
  case BPF_SUB:
    return Left - Right;
  case BPF_MUL:
    return Left * Right;
  case BPF_DIV:
    return Left / Right;
  case BPF_OR:
    return Left | Right;
  case BPF_XOR:
    return Left ^ Right;
  case BPF_LSH:
    return Left << Right % 32;
  case BPF_RSH:
    return Left >> Right % 32;
  default:
    return -Left;
  }
}

static Word compute(uint16_t Operation, Word Left, Word Right) {
  uint32_t Ones = Left.Value & Right.Value;
  if (Operation == BPF_AND)
    return {Ones | ~Left.highest() | ~Right.highest(), Ones};
  if (!Left.isExact() || !Right.isExact() ||
      (Operation == BPF_DIV && !Right.Value))
    return {};
  return Word::exactly(compute(Operation, Left.Value, Right.Value));
}

/// None if it may go either way.
static std::optional<bool> holds(uint16_t Condition, Word Left, Word Right) {
  bool Must = false, May = false;
  switch (Condition) {
  case BPF_JEQ:
    May = !((Left.Value ^ Right.Value) & Left.Known & Right.Known);
    Must = May && Left.isExact() && Right.isExact();
    break;
  case BPF_JGE:
    May = Left.highest() >= Right.Value;
    Must = Left.Value >= Right.highest();
    break;
  case BPF_JGT:
    May = Left.highest() > Right.Value;
    Must = Left.Value > Right.highest();
    break;
  default:
    May = Left.highest() & Right.highest();
    Must = Left.Value & Right.Value;
  }
  return May == Must ? std::optional(Must) : std::nullopt;
}

static Word load(sock_filter I, const Registers &M, ArrayRef<Word> Data) {
  switch (BPF_MODE(I.code)) {
  case BPF_IMM:
    return Word::exactly(I.k);
  case BPF_MEM:
    return M[I.k];
  case BPF_LEN:
    return Word::exactly(sizeof(seccomp_data));
  default:
    return Data[I.k / sizeof(uint32_t)];
  }
}

std::set<uint32_t> possibleActions(const BpfProgram &Program, Arch A,
                                   uint32_t Number, unsigned Argument,
                                   Rule Known) {
  std::array<Word, sizeof(seccomp_data) / sizeof(uint32_t)> Data = {
      Word::exactly(Number), Word::exactly(auditArch(A))};
  for (unsigned Half : {0, 1})
    Data[offsetof(seccomp_data, args) / sizeof(uint32_t) +
         size_t(2) * Argument + Half] = {uint32_t(Known.Mask >> 32 * Half),
                                         uint32_t(Known.Value >> 32 * Half)};
  std::set<uint32_t> Actions;
  // Jumps go forward only, so all paths to the lowest pending place are known.
  std::map<size_t, Registers> Pending;
  Pending[0][RegisterA] = Pending[0][RegisterX] = Word::exactly(0);
  while (!Pending.empty()) {
    auto [At, M] = *Pending.begin();
    Pending.erase(Pending.begin());
    sock_filter I = Program[At];
    Word Operand = BPF_SRC(I.code) == BPF_X ? M[RegisterX] : Word::exactly(I.k);
    SmallVector<uint32_t, 2> Jumps = jumpsOf(I);

    switch (BPF_CLASS(I.code)) {
    case BPF_LD:
    case BPF_LDX:
      M[BPF_CLASS(I.code) == BPF_LD ? RegisterA : RegisterX] = load(I, M, Data);
      break;
    case BPF_ST:
    case BPF_STX:
      M[I.k] = M[I.code == BPF_ST ? RegisterA : RegisterX];
      break;
    case BPF_ALU:
      M[RegisterA] = compute(BPF_OP(I.code), M[RegisterA], Operand);
      break;
    case BPF_JMP:
      if (std::optional<bool> IsTaken =
              holds(BPF_OP(I.code), M[RegisterA], Operand);
          Jumps.size() == 2 && IsTaken)
        Jumps = {*IsTaken ? I.jt : I.jf};
      break;
    case BPF_RET:
      if (Word Result =
              BPF_RVAL(I.code) == BPF_A ? M[RegisterA] : Word::exactly(I.k);
          Result.isExact())
        Actions.insert(Result.Value & SECCOMP_RET_ACTION_FULL);
      else
        Actions.insert({SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS});
      break;
    default:
      if (BPF_MISCOP(I.code) == BPF_TAX)
        M[RegisterX] = M[RegisterA];
      else
        M[RegisterA] = M[RegisterX];
    }

    for (uint32_t Skipped : Jumps) {
      Registers &Joined =
          Pending.try_emplace(At + 1 + Skipped, M).first->second;
      for (auto [Old, New] : zip(Joined, M)) {
        Old.Known &= New.Known & ~(Old.Value ^ New.Value);
        Old.Value &= Old.Known;
      }
    }
  }
  return Actions;
}

} // namespace sysweir
