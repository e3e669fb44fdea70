// SPDX-License-Identifier: MIT
//
// sysembed why. The policy in the file gives the answer, and the analysis,
// repeated, gives the reason. For a stock program, extraction gives both.

#include "Commands.h"
#include "Policies.h"
#include "Summary.h"
#include "sysweir/Errors.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static bool allows(const Policy &P, ArrayRef<uint32_t> Numbers) {
  return any_of(P.States, [&](const Policy::State &S) {
    return S.allows(Numbers[0]) &&
           (Numbers.size() == 1 ||
            any_of(S.Next.set_bits(), [&](unsigned Next) {
              return P.States[Next].allows(Numbers[1]);
            }));
  });
}

/// For a program whose filter, if it has one, allows the call.
static Expected<Answer> whyInStock(Policies &Source, StringRef Named,
                                   Input &File, uint32_t Number, StringRef Name,
                                   bool HasFilter) {
  Expected<SetPolicy> Set = Source.derive(Named, File);
  if (!Set && !HasFilter)
    return Set.takeError();
  if (!Set)
    warn("cannot look for a path: " + toString(Set.takeError()));
  else if (Set->Syscalls.count(Number))
    outs() << Name << " is allowed:\n" << Set->reasonFor(Number, "  ");
  else if (!HasFilter)
    outs() << Name << " is not allowed: no code was found that makes it"
           << (Set->Gaps.empty() ? "\n" : ", but the policy is incomplete\n");

  if (Set && Set->Syscalls.count(Number))
    return Answer::Done;
  if (HasFilter)
    outs() << Name << " is allowed: the filter has it\n";
  return HasFilter ? Answer::Done : Answer::Negative;
}

Expected<Answer> why(const Arguments &Args) {
  std::unique_ptr<Policies> Source;
  if (Error E = Policies::create(Args).moveInto(Source))
    return std::move(E);
  Expected<std::unique_ptr<Input>> File = Source->open(Args.Operands[0]);
  if (!File)
    return File.takeError();
  Expected<Confinement> Carried = (*File)->confinement();
  if (!Carried)
    return Carried.takeError();
  const Policy &P = Carried->Sites;
  if (!P.Layers && Carried->Filters.empty() && Args.Operands.size() > 2)
    return fileError(
        Args.Operands[0],
        failure("carries no policy, and only sysweir-cc finds an order"));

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
  if (!P.Layers || (*File)->image().hasEmbeddedPolicy())
    return whyInStock(*Source, Args.Operands[0], **File, Numbers[0], First,
                      P.Layers || !Carried->Filters.empty());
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
    outs() << "  " << describeStep(**File, S, Number ? Last : First) << '\n';
  return Answer::Done;
}

} // namespace sysembed
