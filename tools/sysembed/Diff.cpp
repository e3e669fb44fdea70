// SPDX-License-Identifier: MIT
//
// sysembed diff. It compares names, so the two may be of different machines.

#include "Policies.h"
#include "RulesJson.h"
#include "Summary.h"
#include "Union.h"
#include "sysweir/Errors.h"
#include "llvm/ADT/SetOperations.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {
namespace {

struct Side {
  SetPolicy Set;
  /// Those that a program enforces on itself. None for a policy file.
  std::optional<Names> Layers;
  /// For a program that sysweir-cc linked.
  std::unique_ptr<Input> Linked;
};

Expected<Side> readSide(Policies &Source, StringRef Named,
                        const Arguments &Args) {
  Side Result;
  if (isPolicyFile(Named)) {
    // That the old one is stale is what a comparison is for.
    if (Error E = readPolicyFile(Named, chosenArch(Args)).moveInto(Result.Set))
      return std::move(E);
    return Result;
  }
  std::unique_ptr<Input> File;
  Confinement Carried;
  if (Error E = Source.open(Named).moveInto(File))
    return std::move(E);
  if (Error E = Source.ofProgram(Named, *File).moveInto(Result.Set))
    return std::move(E);
  if (Error E = File->confinement().moveInto(Carried))
    return std::move(E);
  bool EnforcesSet =
      !Carried.Filters.empty() &&
      !SetSummary(File->image().arch(), Carried.Filters).onlyLogs();
  std::vector<std::string> Layers =
      layerNames(EnforcesSet, Carried.layers() & ~Carried.logLayers());
  Result.Layers.emplace(Layers.begin(), Layers.end());
  // Origin has finer rules than those that a set gets from it.
  AllowedCalls Exact = Carried.Sites.calls();
  for (const auto &[Number, Arguments] : Exact.Arguments)
    for (const auto &[Argument, Choices] : Arguments)
      Result.Set.restrict(Number, Argument, Choices);
  if (Carried.Sites.Layers)
    Result.Linked = std::move(File);
  return Result;
}

/// By the facts, if the program still has them.
void addLinkedReasons(Side &New, ArrayRef<std::string> Added) {
  if (!New.Linked || Added.empty())
    return;
  auto Paths = expectedToStdOptional(
      New.Linked->analyze(cantFail(New.Linked->policy())));
  Arch A = New.Set.Architecture;
  for (const std::string &Name : Paths ? Added : std::nullopt)
    for (const Step &S : Paths->pathTo(cantFail(parseGrants(A, false, Name))))
      New.Set.Reasons[Name].push_back(describeStep(*New.Linked, S));
}

/// Returns whether there is any.
bool printWiderArguments(const AllowedCalls &Old, const AllowedCalls &New) {
  bool IsWider = false;
  Arch A = New.Architecture;
  for (const auto &[Number, Arguments] : Old.Arguments) {
    for (const auto &[Argument, Before] : Arguments) {
      const Rules *After = New.rulesFor(Number, Argument);
      if (!New.Syscalls.count(Number) || (After && covers(Before, *After)))
        continue;
      Rules Added = After ? *After : Rules();
      erase_if(Added, [&Old = Before](Rule R) { return covers(Old, {R}); });
      IsWider = true;
      outs() << "! argument " << Argument << " of " << syscallName(A, Number)
             << " may now be "
             << describeRules(After ? &Added : nullptr,
                              argumentMask(A, Number, Argument))
             << '\n';
    }
  }
  return IsWider;
}

} // namespace

Expected<Answer> diff(const Arguments &Args) {
  Side Old, New;
  std::unique_ptr<Policies> OldSource, Source;
  if (Error E = Policies::create(Args).moveInto(Source))
    return std::move(E);
  if (Args.has(OPT_old_root))
    if (Error E = Policies::create(Args, Args.value(OPT_old_root))
                      .moveInto(OldSource))
      return std::move(E);
  if (Error E =
          readSide(OldSource ? *OldSource : *Source, Args.Operands[0], Args)
              .moveInto(Old))
    return std::move(E);
  if (Error E = readSide(*Source, Args.Operands[1], Args).moveInto(New))
    return std::move(E);

  AllowedCalls OldCalls = Old.Set.lessDenied(), NewCalls = New.Set.lessDenied();
  // Or the same rules would give other powers.
  OldCalls.LoadsLibraries = NewCalls.LoadsLibraries;
  Names Before = namesIn(OldCalls), After = namesIn(NewCalls),
        Powers = set_difference(powersOf(NewCalls), powersOf(OldCalls));
  if (Old.Set.Gaps.empty() && !New.Set.Gaps.empty())
    Powers.clear();
  std::vector<std::string> Added(Powers.begin(), Powers.end());
  append_range(Added, set_difference(After, Before));
  addLinkedReasons(New, Added);
  for (const std::string &Name : Added) {
    std::string Reason = New.Set.reasonFor(Name, "    ");
    outs() << (Powers.count(Name) ? "! it now has the power " : "+ ") << Name
           << '\n'
           << (Reason.empty() ? "    listed, with no path to it on record\n"
                              : Reason);
  }
  for (const std::string &Name : set_difference(Before, After))
    outs() << "- " << Name << '\n';

  bool IsWider = !Added.empty();
  // Flags differ between machines, and an incomplete policy has no rules.
  if (OldCalls.Architecture == NewCalls.Architecture && New.Set.Gaps.empty())
    IsWider |= printWiderArguments(OldCalls, NewCalls);
  if (Old.Set.Gaps.empty() && !New.Set.Gaps.empty()) {
    IsWider = true;
    outs() << "! the policy is no longer complete\n    "
           << join(New.Set.Gaps, "\n    ") << '\n';
  }
  // A bare list of calls does not say what it execs.
  if (!Old.Set.Execs.empty() || !Old.Set.OpenExecs.empty()) {
    std::vector<std::string> Children;
    for (const std::string &Child : New.Set.Execs)
      if (!Old.Set.Execs.count(Child))
        Children.push_back("it now execs " + printable(Child));
    for (const std::string &Where : New.Set.OpenExecs)
      if (Old.Set.OpenExecs.empty())
        Children.push_back(describeOpenExec(Where));
    IsWider |= !Children.empty();
    for (const std::string &Text : Children)
      outs() << "! " << Text << '\n';
  }
  for (const std::string &Layer :
       New.Layers ? Old.Layers.value_or(Names()) : Names()) {
    if (!New.Layers->count(Layer)) {
      IsWider = true;
      outs() << "! the " << Layer << " layer is no longer enforced\n";
    }
  }
  if (!IsWider)
    outs() << (Before == After ? "the same system calls\n"
                               : "nothing is added\n");
  return IsWider ? Answer::Negative : Answer::Done;
}

} // namespace sysembed
