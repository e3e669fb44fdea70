// SPDX-License-Identifier: MIT
//
// A jump table is read by running its jump with each index in turn, which suits
// every compiler's format.

#include "lift/stock/StockFunction.h"

using namespace llvm;

namespace sysweir {

/// Whatever is not an address stands for the index; or \p Only does, and the
/// rest are zero.
StockFunction::Probe StockFunction::probe(const Block &Jump, MachineState S,
                                          uint64_t Index, Reg Only) {
  auto Replace = [&](Value &V, uint64_t Number) {
    std::optional<uint64_t> Own = V.constant();
    if (!V.isOnStack() && !(Own && File.object().isMapped(*Own - File.base())))
      V = domain().constant(Number);
  };
  for (auto [R, V] : enumerate(S.Registers))
    Replace(V, Only == NoReg || Only == R ? Index : 0);

  Probe Result = {};
  Interpreter Runner(*this, domain());
  for (const Statement &Each : statementsOf(Jump)) {
    for (const Operation &Step : stepsOf(Each)) {
      bool Loads = Step.What == Operation::Load;
      Value Address = Loads ? S.Registers[Step.A.Register] : Value();
      Runner.execute(Step, nullptr, S);
      if (Address.constant() && S.Registers[Step.To].Set)
        Result.Entry = *Address.constant() - File.base();
      else if (Loads)
        Replace(S.Registers[Step.To], Only == NoReg ? Index : 0);
    }
  }
  uint64_t To =
      S.Registers[Outcome].constant().value_or(File.base()) - File.base();
  if (Body.Extent.contains(To) ? Body.hasInstructionAt(To)
                               : To && File.isCode(To))
    Result.To = To;
  return Result;
}

/// A register, and the most that it can be if control goes that way.
std::optional<std::pair<Reg, uint64_t>>
StockFunction::boundOnWay(const Block &From, uint32_t Next) const {
  std::optional<std::pair<Reg, uint64_t>> Compared;
  bool IsAtMost = false;
  for (const Statement &S : statementsOf(From)) {
    for (const Operation &Step : stepsOf(S)) {
      if (Step.What == Operation::Compare && Step.To == Flags &&
          Step.B.Register == NoReg)
        Compared = {Step.A.Register, Step.B.Immediate};
      else if (Step.To == Flags || (Compared && Step.To == Compared->first))
        Compared.reset();
      else if (Step.What == Operation::Decide && From.IsBranch)
        IsAtMost = uint16_t(Next == From.Successors[1]
                                ? Step.B.Immediate
                                : ~Step.B.Immediate) == anyOf(Below | Equal);
    }
  }
  return IsAtMost && Compared && Compared->first < StackedReturnAddress
             ? Compared
             : std::nullopt;
}

/// If every way to the jump checks the very register that picks the entry.
std::optional<uint64_t> StockFunction::lastIndexAt(uint32_t Jump,
                                                   const MachineState &S) {
  const Block &B = Blocks[Jump];
  std::optional<uint64_t> Last;
  for (const Block &Guard : Blocks) {
    if (!is_contained(Guard.Successors, Jump))
      continue;
    auto Bound = boundOnWay(Guard, Jump);
    if (!Bound || probe(B, S, 1, Bound->first).Entry != probe(B, S, 1).Entry)
      return std::nullopt;
    Last = std::max(Last.value_or(0), Bound->second);
  }
  return Last;
}

/// Whether it found more.
bool StockFunction::readJumpTables() {
  constexpr uint64_t Longest = 4096;
  bool Grew = false;
  std::vector<std::optional<MachineState>> Before = solve({});
  for (auto [Number, B] : enumerate(Blocks)) {
    if (!B.isUnreadJump() || !B.hasCode() || !Before[Number])
      continue;
    // The first index must give the first entry.
    uint64_t Table = probe(B, *Before[Number], 0).Entry;
    if (none_of(Body.Xrefs, [&](const Xref &L) {
          return L.What == Xref::Address && L.To == Table;
        }))
      continue;

    std::optional<uint64_t> Last = lastIndexAt(Number, *Before[Number]);
    std::set<uint64_t> Targets;
    for (uint64_t Index = 0; Index <= std::min(Last.value_or(Longest), Longest);
         ++Index) {
      Probe Next = probe(B, *Before[Number], Index);
      // Without a bound, the table ends where its entries stop making sense.
      if (!Last && !Next.To)
        break;
      if (Body.hasInstructionAt(Next.To))
        Targets.insert(Next.To);
      else if (Next.To)
        LeavingJumps.insert(B.Last);
    }
    if (Targets.size() > 1 && Last.value_or(0) <= Longest) {
      TableTargets[B.Last] = std::move(Targets);
      Grew = true;
    }
  }
  return Grew;
}

/// A tail call or a computed goto takes its target as it is; a switch adds.
bool StockFunction::computesTarget(const Block &Jump) const {
  uint64_t Sums = 0;
  for (const Statement &S : statementsOf(Jump)) {
    for (const Operation &Step : stepsOf(S)) {
      bool IsSum = Step.What == Operation::Add ||
                   (Step.What == Operation::Copy && Step.A.Register != NoReg &&
                    (Sums & regBit(Step.A.Register)));
      if (Step.To != NoReg)
        Sums = IsSum ? Sums | regBit(Step.To) : Sums & ~regBit(Step.To);
    }
  }
  return Sums & regBit(Outcome);
}

void StockFunction::findBlocks(CfgBuilder &Builder,
                               const SideEntries &Entries) {
  std::set<uint64_t> Labels = Entries.Jumped;
  do
    Builder.cut(Labels);
  while (Body.JumpsIndirectly && readJumpTables());

  bool HasUnreadJump = false;
  for (const Block &B : Blocks) {
    HasUnreadJump |= B.isUnreadJump();
    JumpsAnywhere |= B.isUnreadJump() && computesTarget(B);
  }
  // Otherwise these are the entries and the bases of the tables just read.
  if ((HasUnreadJump || !Body.JumpsIndirectly) && !Entries.Pointed.empty()) {
    Labels.insert(Entries.Pointed.begin(), Entries.Pointed.end());
    Builder.cut(Labels);
  }
  Builder.labelOrphans();
}

} // namespace sysweir
