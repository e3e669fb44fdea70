// SPDX-License-Identifier: MIT
//
// sysembed diff. It compares names, so the two may be of different machines.

#include "Policies.h"
#include "Summary.h"
#include "Union.h"
#include "sysweir/Errors.h"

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
  if (Carried.Sites.Layers)
    Result.Linked = std::move(File);
  return Result;
}

/// By the facts, if the program still has them.
void addLinkedReasons(Side &New, const SyscallSet &Added) {
  if (!New.Linked || Added.empty())
    return;
  auto Paths = expectedToStdOptional(
      New.Linked->analyze(cantFail(New.Linked->policy())));
  for (uint32_t Number : Paths ? Added : SyscallSet())
    for (const Step &S : Paths->pathTo(Number))
      New.Set.Reasons[Number].push_back(describeStep(
          *New.Linked, S, syscallName(New.Set.Architecture, Number)));
}

} // namespace

Expected<Answer> diff(const Arguments &Args) {
  Side Old, New;
  std::unique_ptr<Policies> OldSource, Source;
  if (Error E = Policies::create(Args).moveInto(Source))
    return std::move(E);
  if (Args.has(OPT_old_root))
    if (Error E = Policies::create(Args, OPT_old_root).moveInto(OldSource))
      return std::move(E);
  if (Error E =
          readSide(OldSource ? *OldSource : *Source, Args.Operands[0], Args)
              .moveInto(Old))
    return std::move(E);
  if (Error E = readSide(*Source, Args.Operands[1], Args).moveInto(New))
    return std::move(E);

  Names Before = Old.Set.names(), After = New.Set.names();
  SyscallSet Added;
  for (const std::string &Name : After)
    if (!Before.count(Name))
      Added.insert(*syscallNumber(New.Set.Architecture, Name));
  addLinkedReasons(New, Added);
  for (uint32_t Number : Added) {
    std::string Reason = New.Set.reasonFor(Number, "    ");
    outs() << "+ " << syscallName(New.Set.Architecture, Number) << '\n'
           << (Reason.empty() ? "    listed, with no path to it on record\n"
                              : Reason);
  }
  for (const std::string &Name : Before)
    if (!After.count(Name))
      outs() << "- " << Name << '\n';

  bool IsWider = !Added.empty();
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
