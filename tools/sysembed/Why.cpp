// SPDX-License-Identifier: MIT
//
// sysembed why. The policy in the file gives the answer, and the analysis,
// repeated, gives the reason. For a stock program, extraction gives both.

#include "Commands.h"
#include "Policies.h"
#include "Summary.h"
#include "sysweir/Errors.h"
#include "sysweir/Machine.h"
#include <deque>

using namespace llvm;
using namespace sysweir;

namespace sysembed {
namespace {

/// A call or a power.
struct Subject {
  std::vector<Grant> Grants;
  std::string Name;

  bool isIn(const AllowedCalls &Calls) const {
    return any_of(Grants, [&](const Grant &G) {
      return Calls.allows(G.Number, G.Argument, G.When);
    });
  }
  bool isIn(const Policy::State &S, const ArgumentRules &Arguments) const {
    return any_of(Grants, [&](const Grant &G) {
      return S.allows(G.Number) && (!Arguments.count(G.Argument) ||
                                    overlaps(Arguments.at(G.Argument), G.When));
    });
  }
  uint32_t number() const { return Grants[0].Number; }
};

class Question {
public:
  Question(Policies &Source, StringRef Named, Input &File,
           const Confinement &Carried)
      : Source(Source), Named(Named), File(File), Carried(Carried),
        P(Carried.Sites), IsLinked(File.image().isLinkedAlone()) {}

  /// Says so if not, and leaves \p S the grants that no filter refuses.
  bool isAllowed(Subject &S) const;
  Expected<Answer> atAll(const Subject &S);
  Expected<Answer> next(const Subject &First, const Subject &Next);
  Expected<Answer> ever(const Subject &First, const Subject &Later);

private:
  Expected<Answer> inStock(const Subject &S);
  std::string shortestWay(ArrayRef<Machine::Cursor> From,
                          const Subject &Later) const;
  void print(const Path &Steps) {
    for (const Step &S : Steps)
      outs() << "  " << describeStep(File, S) << '\n';
  }

  Policies &Source;
  StringRef Named;
  Input &File;
  const Confinement &Carried;
  const Policy &P;
  bool IsLinked;
};

bool Question::isAllowed(Subject &S) const {
  AllowedCalls Filtered{P.Architecture};
  for (const Grant &G : S.Grants)
    Filtered.add(G.Number);
  AllowedCalls Undenied = Filtered;
  for (const Filter &F : Carried.Denials)
    narrow(Undenied, F);
  Carried.narrow(Filtered);
  bool IsDenied = !S.isIn(Undenied) || Carried.Notes.Denied.count(S.Name);
  erase_if(S.Grants, [&](const Grant &G) {
    return !Filtered.allows(G.Number, G.Argument, G.When);
  });
  if (!S.Grants.empty() &&
      (!P.Layers || any_of(P.States, [&](const Policy::State &Each) {
        return S.isIn(Each, Each.Arguments);
      })))
    return true;
  outs() << S.Name
         << (IsDenied           ? " is denied\n"
             : S.Grants.empty() ? " is not allowed by the filter\n"
                                : " is not allowed\n");
  return false;
}

Expected<Answer> Question::inStock(const Subject &S) {
  bool HasPolicy = P.Layers || !Carried.Filters.empty();
  Expected<SetPolicy> Set = Source.derive(Named, File);
  if (!Set && !HasPolicy)
    return Set.takeError();
  if (!Set)
    warn("cannot look for a path: " + toString(Set.takeError()));
  else if (S.isIn(*Set))
    outs() << S.Name << " is allowed:\n" << Set->reasonFor(S.Name, "  ");
  else if (!HasPolicy)
    outs() << S.Name << " is not allowed: no code was found that "
           << (S.Grants[0].Power.empty() ? "makes" : "needs") << " it"
           << (Set->Gaps.empty() ? "\n" : ", but the policy is incomplete\n");

  if (Set && S.isIn(*Set))
    return Answer::Done;
  if (HasPolicy)
    outs() << S.Name << " is allowed: the filter has it\n";
  return HasPolicy ? Answer::Done : Answer::Negative;
}

Expected<Answer> Question::atAll(const Subject &S) {
  if (!IsLinked)
    return inStock(S);
  Expected<Analysis> Reasons = File.analyze(P);
  if (!Reasons)
    return Reasons.takeError();
  outs() << S.Name << " is allowed:\n";
  print(Reasons->pathTo(S.Grants));
  return Answer::Done;
}

Expected<Answer> Question::next(const Subject &First, const Subject &Next) {
  if (none_of(P.States, [&](const Policy::State &S) {
        return S.allows(First.number()) &&
               any_of(S.Next.set_bits(), [&](unsigned To) {
                 return P.States[To].allows(Next.number());
               });
      })) {
    outs() << Next.Name << " may not follow " << First.Name
           << " at once; --after asks about any number of steps\n";
    return Answer::Negative;
  }
  if (!IsLinked) {
    outs() << Next.Name << " may follow " << First.Name << '\n';
    return Answer::Done;
  }
  Expected<Analysis> Reasons = File.analyze(P);
  if (!Reasons)
    return Reasons.takeError();
  outs() << Next.Name << " may follow " << First.Name << ":\n";
  print(Reasons->pathBetween(First.number(), Next.number()));
  return Answer::Done;
}

/// The calls that the policy lets a hijacked thread pad with. Empty if none do.
std::string Question::shortestWay(ArrayRef<Machine::Cursor> From,
                                  const Subject &Later) const {
  Machine Walker(P);
  for (auto Arriving : {Machine::Signals::None, Machine::Signals::Any}) {
    std::vector<Machine::Move> Moves = Walker.walk(From, Arriving);
    size_t Last =
        find_if(Moves,
                [&](const Machine::Move &M) {
                  return M.IsCall && Later.isIn(*Walker.state(M.To),
                                                Walker.arguments(M.To));
                }) -
        Moves.begin();
    if (Last == Moves.size())
      continue;
    std::deque<std::string> Steps;
    for (; Moves[Last].Previous != Last; Last = Moves[Last].Previous) {
      const Policy::State *S = Walker.state(Moves[Last].To);
      Steps.push_front(!Moves[Last].IsCall ? "a signal"
                       : S->Number ? syscallName(P.Architecture, *S->Number)
                                   : "any call");
    }
    return join(Steps, ", then ");
  }
  return "";
}

Expected<Answer> Question::ever(const Subject &First, const Subject &Later) {
  Machine Walker(P);
  std::vector<std::vector<Machine::Cursor>> Phases = Walker.phases();
  bool IsReachable = false;
  for (auto [Phase, Cursors] : enumerate(Phases)) {
    std::vector<Machine::Cursor> From = Cursors;
    erase_if(From, [&](Machine::Cursor At) {
      return !Walker.state(At) || !Walker.state(At)->allows(First.number());
    });
    if (From.empty())
      continue;
    std::string Way = shortestWay(From, Later);
    // What a handler has interrupted may be anywhere in the phase.
    if (Way.empty() &&
        any_of(
            Walker.walk(Walker.handler(From[0]), Machine::Signals::None),
            [&](const Machine::Move &M) { return is_contained(From, M.To); }))
      if (Way = shortestWay(Cursors, Later); !Way.empty())
        Way.insert(0, "the end of a signal handler, then ");
    IsReachable |= !Way.empty();
    if (Phases.size() > 1)
      outs() << "in phase " << Phase << ", ";
    outs() << Later.Name << (Way.empty() ? " can never" : " may")
           << " come after " << First.Name << (Way.empty() ? "" : ", by ")
           << Way << '\n';
  }
  if (!IsReachable || !IsLinked)
    return IsReachable ? Answer::Done : Answer::Negative;

  Expected<Analysis> Reasons = File.analyze(P);
  if (!Reasons) {
    warn("cannot look for a path: " + toString(Reasons.takeError()));
    return Answer::Done;
  }
  Path Steps = Reasons->pathTo(Later.Grants, First.number());
  outs() << (Steps.empty() ? "its code has no such path: the policy joins ways "
                             "that share a system call\n"
                           : "its code gets there this way:\n");
  print(Steps);
  return Answer::Done;
}

Expected<Subject> parseSubject(const Image &Program, StringRef Name,
                               bool MayBePower) {
  Subject S;
  // Two powers are named after a call.
  if (Error E = MayBePower && !syscallNumber(Program.arch(), Name.trim())
                    ? parseGrants(Program.arch(), Program.hasLoader(), Name)
                          .moveInto(S.Grants)
                    : parseSyscall(Program.arch(), Name)
                          .moveInto(S.Grants.emplace_back().Number))
    return std::move(E);
  S.Name = S.Grants[0].Power.empty() ? syscallName(Program.arch(), S.number())
                                     : S.Grants[0].Power.str();
  return S;
}

} // namespace

Expected<Answer> why(const Arguments &Args) {
  bool IsTransition = Args.Operands.size() > 2;
  if (IsTransition && Args.has(OPT_after))
    return failure("give NEXT or --after, not both");
  std::unique_ptr<Policies> Source;
  std::unique_ptr<Input> File;
  Confinement Carried;
  if (Error E = Policies::create(Args).moveInto(Source))
    return std::move(E);
  if (Error E = Source->open(Args.Operands[0]).moveInto(File))
    return std::move(E);
  if (Error E = File->confinement().moveInto(Carried))
    return std::move(E);
  StringRef Earlier = IsTransition ? Args.Operands[1] : Args.value(OPT_after);
  if (!Carried.Sites.Layers && Carried.Filters.empty() && !Earlier.empty())
    return fileError(
        Args.Operands[0],
        failure("carries no policy, and only sysweir-cc finds an order"));

  Subject First, Last;
  if (!Earlier.empty())
    if (Error E = parseSubject(File->image(), Earlier, false).moveInto(First))
      return std::move(E);
  if (Error E = parseSubject(File->image(), Args.Operands.back(), !IsTransition)
                    .moveInto(Last))
    return std::move(E);
  Question Asked(*Source, Args.Operands[0], *File, Carried);
  if ((!Earlier.empty() && !Asked.isAllowed(First)) || !Asked.isAllowed(Last))
    return Answer::Negative;
  if (Earlier.empty())
    return Asked.atAll(Last);
  if (!Carried.Sites.hasFlow()) {
    outs() << Last.Name << " may follow " << First.Name
           << ": the policy has no flow layer\n";
    return Answer::Done;
  }
  return IsTransition ? Asked.next(First, Last) : Asked.ever(First, Last);
}

} // namespace sysembed
