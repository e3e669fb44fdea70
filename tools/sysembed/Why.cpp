// SPDX-License-Identifier: MIT
//
// sysembed why. The policy in the file gives the answer, and the analysis,
// repeated, gives the reason.

#include "Commands.h"
#include "Input.h"
#include "Summary.h"
#include "sysweir/Errors.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static void printStep(Input &File, const Step &S, StringRef Syscall) {
  std::string Function = printable(S.Function);
  outs() << "  ";
  switch (S.What) {
  case Step::Start:
    outs() << "the program starts in " << Function;
    break;
  case Step::Signal:
    outs() << "a signal arrives";
    break;
  case Step::Call:
    outs() << "calls " << Function;
    break;
  case Step::CallThroughPointer:
    outs() << "calls " << Function << " through a pointer";
    break;
  case Step::Return:
    outs() << "returns to " << Function;
    break;
  case Step::LongJump:
    outs() << "jumps back to a setjmp in " << Function;
    break;
  case Step::Syscall:
    outs() << Function << " makes " << Syscall << " at " << hex(S.Address);
    break;
  }
  if (std::string Line = S.Address ? File.sourceLineAt(S.Address) : "";
      !Line.empty())
    outs() << " (" << Line << ')';
  outs() << '\n';
}

static bool allows(const Policy &P, ArrayRef<uint32_t> Numbers) {
  return any_of(P.States, [&](const Policy::State &S) {
    return S.allows(Numbers[0]) &&
           (Numbers.size() == 1 ||
            any_of(S.Next.set_bits(), [&](unsigned Next) {
              return P.States[Next].allows(Numbers[1]);
            }));
  });
}

Expected<Answer> why(const Arguments &Args) {
  Expected<std::unique_ptr<Input>> File = Input::open(Args.Operands[0]);
  if (!File)
    return File.takeError();
  Expected<Confinement> Carried = (*File)->confinement();
  if (!Carried)
    return Carried.takeError();
  const Policy &P = Carried->Sites;
  if (!P.Layers && Carried->Filters.empty())
    return createFileError(
        Args.Operands[0],
        failure("carries no policy: link it with sysweir-cc, or embed one"));

  Arch A = P.Architecture;
  SmallVector<uint32_t, 2> Numbers;
  for (StringRef Name : drop_begin(Args.Operands))
    if (Error E = parseSyscall(A, Name).moveInto(Numbers.emplace_back()))
      return std::move(E);
  std::string First = syscallName(A, Numbers.front()),
              Last = syscallName(A, Numbers.back());
  for (uint32_t Number : Numbers) {
    bool IsInSet = all_of(Carried->Filters, [&](const Filter &F) {
      return mayAllow(F, A, Number);
    });
    if (!IsInSet || (P.Layers && !allows(P, Number))) {
      outs() << syscallName(A, Number) << " is not allowed"
             << (IsInSet ? "\n" : " by the filter\n");
      return Answer::Negative;
    }
  }
  bool IsTransition = Numbers.size() == 2;
  if (IsTransition && !P.hasFlow()) {
    outs() << Last << " may follow " << First
           << ": the policy has no flow layer\n";
    return Answer::Done;
  }
  if (!P.Layers) {
    outs() << First << " is allowed: the filter has it\n";
    return Answer::Done;
  }
  if (!allows(P, Numbers)) {
    outs() << Last << " may not follow " << First << '\n';
    return Answer::Negative;
  }

  Expected<Analysis> Reasons = (*File)->analyze(P);
  if (!Reasons)
    return Reasons.takeError();
  Path Steps = IsTransition ? Reasons->pathBetween(Numbers[0], Numbers[1])
                            : Reasons->pathTo(Numbers[0]);
  outs() << Last << (IsTransition ? " may follow " + First : " is allowed")
         << ":\n";
  for (auto [Number, S] : enumerate(Steps))
    printStep(**File, S, Number ? Last : First);
  return Answer::Done;
}

} // namespace sysembed
