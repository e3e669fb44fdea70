// SPDX-License-Identifier: MIT

#include "ir/Function.h"
#include "sysweir/Errors.h"

using namespace llvm;

namespace sysweir {

static std::string nameOf(Operand O) {
  return O.Register == NoReg ? hex(O.Immediate) : "r" + utostr(O.Register);
}

static void print(raw_ostream &Out, const Operation &Step) {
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

void Function::dump(raw_ostream &Out, StringRef Name) const {
  constexpr StringLiteral Ends[] = {"goto",    "call",   "tail call",
                                    "syscall", "return", "indirect jump"};
  static_assert(std::size(Ends) == Block::IndirectJump + 1);
  Out << "function " << Name << '\n';
  for (auto [Number, B] : enumerate(Blocks)) {
    Out << "  b" << Number << (B.IsLabel ? ", a label:\n" : ":\n");
    for (const Statement &S : statementsOf(B)) {
      for (const Operation &Step : stepsOf(S)) {
        print(Out << "    " << hex(S.Address) << "  ", Step);
        Out << '\n';
      }
    }
    Out << "    " << hex(B.Last) << "  " << Ends[B.What];
    for (const Xref &L : Body.xrefsFrom(B.Last))
      if (B.isCall() && L.isTransfer())
        Out << ' ' << hex(L.To);
    for (uint32_t Next : B.Successors)
      Out << " -> b" << Next;
    Out << '\n';
  }
}

} // namespace sysweir
