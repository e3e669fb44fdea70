// SPDX-License-Identifier: MIT
//
// sysembed embed.

#include "Commands.h"
#include "FilterSections.h"
#include "Output.h"
#include "PolicyFile.h"
#include "Summary.h"
#include "sysweir/Errors.h"
#include "llvm/ADT/StringSwitch.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

/// The calls that the linker found in the program.
static Expected<SetPolicy> linkedSet(Input &File, StringRef Path) {
  Expected<Policy> Linked = File.policy();
  if (!Linked)
    return Linked.takeError();
  if (!Linked->Layers)
    return createFileError(Path, failure("not linked by sysweir-cc, so name "
                                         "its system calls with --policy"));
  SetPolicy Result;
  for (const Policy::State &S : Linked->States) {
    if (S.Number)
      Result.Syscalls.insert(*S.Number);
    else
      Result.Gaps.push_back(describeOpenSite(File, S.Site));
  }
  return Result;
}

static Expected<SetPolicy> chooseSet(Input &File, const Arguments &Args) {
  if (!Args.has("--policy"))
    return linkedSet(File, Args.Operands[0]);
  SetPolicy Union;
  for (StringRef Path : Args.Options.at("--policy")) {
    Expected<SetPolicy> Part = readPolicyFile(Path, File.image().arch());
    if (!Part)
      return Part;
    Union.Syscalls.merge(Part->Syscalls);
    append_range(Union.Gaps, Part->Gaps);
  }
  return Union;
}

static Error addSetFilter(Confinement &Wanted, Input &File,
                          const Arguments &Args) {
  Expected<SetPolicy> Set = chooseSet(File, Args);
  if (!Set)
    return Set.takeError();
  if (!Set->Gaps.empty() && !Args.has("--allow-incomplete"))
    return failure("the policy is incomplete, so the filter could kill a "
                   "correct program:\n  " +
                   join(Set->Gaps, "\n  ") +
                   "\nGive --policy a file with all that it calls, or give "
                   "--allow-incomplete.");
  Wanted.Gaps = Set->Gaps;

  uint32_t Action = StringSwitch<uint32_t>(Args.value("--action"))
                        .Case("log", XFILTER_ACTION_LOG)
                        .Case("errno", XFILTER_ACTION_ERRNO)
                        .Default(XFILTER_ACTION_KILL);
  Filter &F =
      Wanted.Filters.emplace_back(Filter{Xfilter{Set->Syscalls, Action}});
  if (Args.value("--type") == "seccomp")
    return compileBpf(File.image().arch(), Set->Syscalls, seccompResult(Action))
        .moveInto(F.Rules);
  return Error::success();
}

static Error addProgram(Confinement &Wanted, StringRef Path) {
  Expected<std::unique_ptr<MemoryBuffer>> File = readRegularFile(Path);
  if (!File)
    return File.takeError();
  Expected<BpfProgram> Program =
      decodeBpf(arrayRefFromStringRef((*File)->getBuffer()));
  if (!Program)
    return createFileError(Path, Program.takeError());
  Wanted.Filters.push_back({std::move(*Program)});
  return Error::success();
}

static Expected<Confinement> chooseFilters(Input &File, const Arguments &Args) {
  Confinement Wanted;
  if (Args.has("--policy") || !Args.has("--bpf")) {
    if (Error E = addSetFilter(Wanted, File, Args))
      return std::move(E);
  } else if (Args.has("--action") || Args.value("--type") == "xfilter") {
    return failure("--type and --action are for --policy: a --bpf program "
                   "returns its own actions");
  }
  for (StringRef Path : Args.Options.lookup("--bpf"))
    if (Error E = addProgram(Wanted, Path))
      return std::move(E);
  for (Filter &F : Wanted.Filters)
    F.SpecAllow = Args.has("--spec-allow");
  return Wanted;
}

static void warnAboutSet(const Input &File, ArrayRef<Filter> Filters) {
  Names Allowed = SetSummary(File.image().arch(), Filters).Syscalls;
  for (const std::string &Hazard :
       hazardsOf(Allowed, /*HasSet=*/true, /*HasSites=*/false))
    warn(Hazard);
  if (!Allowed.count("exit_group") && !Allowed.count("exit"))
    warn("the set lacks exit_group, so the program cannot end");
  if (Allowed.count("rt_sigaction") && !Allowed.count("rt_sigreturn"))
    warn("the set lacks rt_sigreturn, which a signal handler needs to return");
}

Expected<Answer> embed(const Arguments &Args) {
  StringRef Path = Args.Operands[0];
  Expected<std::unique_ptr<Input>> File = Input::open(Path);
  if (!File)
    return File.takeError();
  if ((*File)->image().isLibrary())
    return createFileError(Path, failure("a shared library: only the filter of "
                                         "the program that loads it counts"));
  Expected<Confinement> Wanted = chooseFilters(**File, Args);
  if (!Wanted)
    return Wanted.takeError();
  Expected<std::vector<uint8_t>> Section =
      encodeFilters((*File)->image().arch(), Wanted->Filters);
  if (!Section)
    return Section.takeError();

  std::string Notes = encodeGaps(Wanted->Gaps);
  Expected<RewrittenFile> Result = withFilterSections(
      (*File)->contents(), *Section, arrayRefFromStringRef(Notes));
  if (!Result)
    return createFileError(Path, Result.takeError());
  if (Error E = writeLike(Path, Args.value("-o"), Result->Contents))
    return std::move(E);

  if ((*File)->image().code((*File)->image().entry()).empty())
    warn(Path + " has no code at its entry point: is it a debug file?");
  if (Result->HadTrailingData)
    warn(Path + " ends in data of its own, which stays in place but is no "
                "longer last: check that the program still finds it");
  warnAboutSet(**File, Wanted->Filters);
  return Answer::Done;
}

} // namespace sysembed
