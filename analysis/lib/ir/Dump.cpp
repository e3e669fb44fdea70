// SPDX-License-Identifier: MIT

#include "ir/Function.h"
#include "sysweir/Errors.h"

using namespace llvm;

namespace sysweir {

static std::string nameOf(Operand O) {
  return O.Register == NoReg ? hex(O.Immediate) : "r" + utostr(O.Register);
}

static void dump(raw_ostream &Out, const Operation &Step) {
  constexpr StringLiteral Names[] = {
      "forget", "copy", "either",    "add",          "sub",
      "mul",    "and",  "or",        "xor",          "compare",
      "decide", "zext", "sext",      "set.low.byte", "load",
      "store",  "push", "overwrite", "scatter"};
  static_assert(std::size(Names) == Operation::Scatter + 1);
  if (Step.To != NoReg)
    Out << nameOf(Operand::reg(Step.To)) << " = ";
  Out << Names[Step.What] << '.' << unsigned(Step.Size) << ' ' << nameOf(Step.A)
      << ", " << nameOf(Step.B);
}

void dump(raw_ostream &Out, const Function &F, StringRef Name,
          const Target &Machine) {
  constexpr StringLiteral Ends[] = {"goto",    "call",   "tail call",
                                    "syscall", "return", "unresolved jump"};
  static_assert(std::size(Ends) == Block::UnresolvedJump + 1);
  Out << "function " << Name << '\n';
  for (auto [Number, B] : enumerate(F.Blocks)) {
    Out << "  b" << Number << (B.IsLabel ? ", a label:\n" : ":\n");
    for (uint64_t At = B.Code.Begin; At < B.Code.End;
         At += std::max<uint8_t>(Machine.decode(At).Size, 1)) {
      for (const Operation &Step : Machine.effects(At)) {
        dump(Out << "    " << hex(At) << "  ", Step);
        Out << '\n';
      }
    }
    Out << "    " << hex(B.Last) << "  " << Ends[B.What];
    if (B.Callee)
      Out << ' ' << hex(B.Callee->Entry);
    for (uint32_t Next : B.Successors)
      Out << " -> b" << Next;
    Out << '\n';
  }
}

} // namespace sysweir
