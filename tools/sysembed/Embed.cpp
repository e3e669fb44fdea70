// SPDX-License-Identifier: MIT
//
// sysembed embed and sysembed inject: one set, for the kernel to install or for
// the program itself.

#include "Alternatives.h"
#include "Commands.h"
#include "Denial.h"
#include "Family.h"
#include "Layers.h"
#include "Output.h"
#include "Policies.h"
#include "Recipe.h"
#include "Stub.h"
#include "Summary.h"
#include "Union.h"
#include "sysweir/ElfWriter.h"
#include "sysweir/Errors.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/BuryPointer.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static uint32_t chosenAction(const Arguments &Args, uint32_t Default) {
  return StringSwitch<uint32_t>(Args.value(OPT_action))
      .Case("log", XFILTER_ACTION_LOG)
      .Case("errno", XFILTER_ACTION_ERRNO)
      .Case("kill", XFILTER_ACTION_KILL)
      .Default(Default);
}

/// The policies that were given, or else the program's own.
static Expected<std::vector<SetPolicy>>
choosePolicies(Policies &Source, Input &File, const Arguments &Args,
               const std::optional<SetPolicy> &Own = {}) {
  std::vector<SetPolicy> Parts;
  if (!Args.has(OPT_policy) && Own)
    Parts.push_back(*Own);
  else if (!Args.has(OPT_policy))
    if (Error E = Source.derive(Args.Operands[0], File)
                      .moveInto(Parts.emplace_back()))
      return std::move(E);
  for (StringRef Path : Args.values(OPT_policy))
    if (Error E = Source.read(Path, File.image().arch())
                      .moveInto(Parts.emplace_back()))
      return std::move(E);
  if (auto Carried = expectedToStdOptional(File.confinement());
      Carried && !Carried->IsInjected)
    Parts[0].Denied.merge(Carried->Notes.Denied);
  if (Error E = addDenied(Parts[0], Args))
    return std::move(E);
  return Parts;
}

/// Under a filter's rules those calls would take the slow way through the
/// kernel.
static void dropRulesWithin(const Policy &Sites, AllowedCalls &Calls) {
  AllowedCalls Enforced = Sites.calls();
  const AllowedCalls Given = Calls;
  for (const auto &[Number, Arguments] : Given.Arguments)
    if (all_of(Arguments, [&, Call = Number](const auto &Each) {
          const Rules *Own = Enforced.rulesFor(Call, Each.first);
          return !Enforced.Syscalls.count(Call) ||
                 (Own && covers(Each.second, *Own));
        }))
      Calls.Arguments.erase(Number);
}

static Error addSetFilter(Confinement &Wanted, Policies &Source, Input &File,
                          const Layers &Chosen, const Arguments &Args) {
  Expected<std::vector<SetPolicy>> Parts =
      choosePolicies(Source, File, Args, Chosen.Own);
  if (!Parts)
    return Parts.takeError();
  SetPolicy &Set = Wanted.Notes;
  if (Args.has(OPT_signed_children))
    Set = unite(*Parts);
  else if (Error E = uniteWithChildren(Source, *Parts).moveInto(Set))
    return E;
  if (Error E = requireComplete(Set, Args))
    return E;

  Set.LoadsLibraries |= File.image().hasLoader();
  addLoaderCalls(Set);
  if (Wanted.Sites.Layers & ~Wanted.Sites.LogLayers & SYSWEIR_LAYER_ORIGIN)
    dropRulesWithin(Wanted.Sites, Set);

  // A correct program may have a plug-in where nothing showed it.
  uint32_t Action = chosenAction(
      Args, Set.Assumed.empty() ? XFILTER_ACTION_KILL : XFILTER_ACTION_ERRNO);
  bool IsXfilter = Args.value(OPT_type) != "seccomp";
  if (IsXfilter)
    Wanted.Filters.push_back({Xfilter{Set.Syscalls, Action}});
  if (IsXfilter && Set.Arguments.empty())
    return Error::success();
  return compileBpf(Set, {seccompResult(Action), Search::Tree,
                          /*Denied=*/{}, /*IsExecFilter=*/true,
                          /*HasOnlyRules=*/IsXfilter})
      .moveInto(Wanted.Filters.emplace_back().Rules);
}

static Error addProgram(Confinement &Wanted, StringRef Path) {
  Expected<std::unique_ptr<MemoryBuffer>> File = readRegularFile(Path);
  if (!File)
    return File.takeError();
  Expected<BpfProgram> Program =
      decodeBpf(arrayRefFromStringRef((*File)->getBuffer()));
  if (!Program)
    return fileError(Path, Program.takeError());
  Wanted.Filters.push_back({std::move(*Program)});
  return Error::success();
}

/// \p Sites is the policy that the program will have.
static Expected<Confinement> chooseFilters(Policies &Source, Input &File,
                                           Policy Sites, const Layers &Chosen,
                                           const Arguments &Args) {
  Confinement Wanted{std::move(Sites)};
  if (Args.has(OPT_policy) || !Args.has(OPT_bpf)) {
    if (Error E = addSetFilter(Wanted, Source, File, Chosen, Args))
      return std::move(E);
  } else if (Args.has(OPT_action) || Args.value(OPT_type) == "xfilter") {
    return failure("--type and --action are for --policy: a --bpf program "
                   "returns its own actions");
  }
  for (StringRef Path : Args.values(OPT_bpf))
    if (Error E = addProgram(Wanted, Path))
      return std::move(E);
  for (Filter &F : Wanted.Filters)
    F.SpecAllow = Args.has(OPT_spec_allow);
  if (!Args.has(OPT_add))
    return Wanted;

  Expected<Confinement> Carried = File.confinement();
  if (!Carried)
    return Carried.takeError();
  append_range(Wanted.Filters, Carried->Filters);
  Wanted.Notes = unite({Wanted.Notes, Carried->Notes});
  return Wanted;
}

/// Those that the file has stay, as they may be from its link.
static Error addDenials(Confinement &Wanted, const Input &File,
                        const Arguments &Args) {
  Confinement Carried =
      expectedToStdOptional(File.confinement()).value_or(Confinement());
  Wanted.Denials = Carried.Denials;
  SetPolicy &Notes = Wanted.Notes, New(File.image().arch());
  Notes.Architecture = New.Architecture;
  if (Error E = addDenied(Notes, Args))
    return E;
  New.LoadsLibraries = Notes.LoadsLibraries || File.image().hasLoader();
  for (const std::string &Name : Notes.Denied)
    if (!Carried.Notes.Denied.count(Name))
      New.Denied.insert(Name);
  if (New.Denied.empty())
    return Error::success();
  return makeDenial(New.Architecture, cantFail(New.parseDenied()))
      .moveInto(Wanted.Denials.emplace_back());
}

static void warnAboutSet(const Input &File, const Confinement &Wanted) {
  AllowedCalls Calls{File.image().arch(),
                     SetSummary(File.image().arch(), Wanted.Filters).Numbers};
  Wanted.narrow(Calls);
  Names Allowed = namesIn(Calls);
  for (const std::string &Note : Wanted.Notes.remarks())
    warn(Note);
  for (const std::string &Hazard : hazardsOf(
           Allowed, /*HasExecFilter=*/!Wanted.IsInjected, /*HasSites=*/false))
    warn(Hazard);
  if (!Allowed.count("exit_group") && !Allowed.count("exit"))
    warn("the set lacks exit_group, so the program cannot end");
  if (Allowed.count("rt_sigaction") && !Allowed.count("rt_sigreturn"))
    warn("the set lacks rt_sigreturn, which a signal handler needs to return");
}

static Error openOperand(const Arguments &Args,
                         std::unique_ptr<Policies> &Source,
                         std::unique_ptr<Input> &File) {
  if (Error E = Policies::create(Args).moveInto(Source))
    return E;
  if (Error E = Source->open(Args.Operands[0]).moveInto(File))
    return E;
  if (File->image().isLibrary())
    return fileError(File->path(),
                     failure("a shared library: only the filter of "
                             "the program that loads it counts"));
  return Error::success();
}

static Expected<Answer>
write(const Input &File, const Confinement &Wanted,
      function_ref<Error(ElfWriter &)> AddSections, StringRef Out,
      ElfWriter::Drop Earlier = ElfWriter::Drop::Filters) {
  StringRef Path = File.path();
  Expected<ElfWriter> Copy =
      ElfWriter::open(File.contents(), File.image(), Earlier);
  if (Error E = Copy ? AddSections(*Copy) : Copy.takeError())
    return fileError(Path, std::move(E));
  bool HadTrailingData = Copy->hadTrailingData();
  if (Error E = writeLike(Path, Out, std::move(*Copy).finish()))
    return std::move(E);
  if (File.image().code(File.image().entry()).empty())
    warn(printablePath(Path) +
         " has no code at its entry point: is it a debug file?");
  if (HadTrailingData)
    warn(printablePath(Path) +
         " ends in data of its own, which stays in place but is no "
         "longer last: check that the program still finds it");
  if (!Wanted.Filters.empty())
    warnAboutSet(File, Wanted);
  return Answer::Done;
}

Expected<Answer> embed(const Arguments &Args) {
  std::unique_ptr<Policies> Source;
  std::unique_ptr<Input> File;
  if (Error E = openOperand(Args, Source, File))
    return std::move(E);
  if (!File->image().injected().empty())
    return fileError(
        File->path(),
        failure("has an injected filter: embed into the original"));
  Expected<Layers> Chosen = chooseLayers(*Source, *File, Args);
  if (!Chosen)
    return Chosen.takeError();
  Expected<Policy> Sites = !Chosen->ReplacesPolicy ? File->policy()
                           : Chosen->NewPolicy.empty()
                               ? Policy{File->image().arch()}
                               : decodePolicy(Chosen->NewPolicy);
  if (!Sites)
    return Sites.takeError();
  Expected<Confinement> Wanted =
      Chosen->HasSet
          ? chooseFilters(*Source, *File, std::move(*Sites), *Chosen, Args)
          : File->confinement();
  if (Error E = Wanted ? addDenials(*Wanted, *File, Args) : Wanted.takeError())
    return std::move(E);
  std::vector<Filter> All = Wanted->Filters;
  append_range(All, Wanted->Denials);
  std::vector<uint8_t> Section;
  if (!All.empty())
    if (Error E = encodeFilters(File->image().arch(), All).moveInto(Section))
      return std::move(E);
  auto AddSections = [&](ElfWriter &Copy) -> Error {
    Bytes Dropped = arrayRefFromStringRef(Chosen->Dropped);
    if (Chosen->NewPolicy.empty())
      Copy.addUnloaded(DroppedSection, Dropped);
    else if (Error E = Copy.addPolicy(Chosen->NewPolicy))
      return E;
    else if (!Dropped.empty())
      Copy.addLoaded(DroppedSection, Dropped);
    if (Chosen->ReplacesPolicy)
      Copy.addUnloaded(ProgramFactsSection, File->image().facts());
    Copy.addUnloaded(FilterNotesSection,
                     arrayRefFromStringRef(encodeNotes(Wanted->Notes)),
                     SYSFILTER_ADDRESS + SYSFILTER_MAX_SIZE);
    Copy.addUnloaded(SYSFILTER_SECTION, Section, SYSFILTER_ADDRESS);
    return Error::success();
  };
  // The process is about to end, and freeing a large analysis takes a while.
  BuryPointer(std::move(Source));
  return write(*File, *Wanted, AddSections, Args.value(OPT_o),
               Chosen->ReplacesPolicy ? ElfWriter::Drop::FiltersAndPolicy
                                      : ElfWriter::Drop::Filters);
}

/// In a segment of their own, where every strip tool leaves them.
static Error addStub(ElfWriter &Copy, const Image &Program, Bytes Stub,
                     StringRef Notes) {
  if (Error E = Copy.beginSegment(ELF::PF_R | ELF::PF_X, /*Covers=*/0))
    return E;
  if (!Notes.empty())
    Copy.addLoaded(FilterNotesSection, arrayRefFromStringRef(Notes));
  uint64_t Address =
      Copy.addLoaded(InjectedSection, Stub, ELF::SHF_EXECINSTR).sh_addr;
  reinterpret_cast<InjectedHeader *>(Copy.at(Address))->Entry =
      Program.entry() - Address;
  Copy.setEntry(Address + sizeof(InjectedHeader));
  return Error::success();
}

/// With the calls of the programs that will inherit the filter.
static Expected<SetPolicy> chooseInherited(Policies &Source, Input &File,
                                           const Arguments &Args) {
  if (Args.has(OPT_recipe) && Args.has(OPT_policy))
    return failure("give --recipe or --policy, not both: a recipe names the "
                   "policies");
  if (Args.has(OPT_recipe))
    return followRecipe(Source, Args.value(OPT_recipe), File);
  Expected<std::vector<SetPolicy>> Parts = choosePolicies(Source, File, Args);
  if (!Parts)
    return Parts.takeError();
  return uniteWithChildren(Source, *Parts);
}

Expected<Answer> inject(const Arguments &Args) {
  std::unique_ptr<Policies> Source;
  std::unique_ptr<Input> File;
  if (Error E = openOperand(Args, Source, File))
    return std::move(E);
  const Image &Program = File->image();
  if (Program.policy() || !Program.filters().empty())
    return fileError(
        File->path(),
        failure("carries a policy for the patched kernel, which would refuse "
                "the injected code's calls: use embed, or the original"));

  Confinement Wanted;
  Wanted.IsInjected = true;
  SetPolicy &Set = Wanted.Notes;
  if (Error E = chooseInherited(*Source, *File, Args).moveInto(Set))
    return std::move(E);
  if (Error E = addDenied(Set, Args))
    return std::move(E);
  if (Error E = requireComplete(Set, Args))
    return std::move(E);
  Set.LoadsLibraries |= Program.hasLoader();
  // With a loader comes a libc that may be upgraded.
  if (Program.hasLoader() || !Set.Sources.empty())
    addAlternatives(Set);
  // The next program may be injected too.
  if (powersOf(Set.lessDenied()).count("exec")) {
    addStubCalls(Set);
    addLoaderCalls(Set);
  }

  Expected<BpfProgram> Bpf =
      compileBpf(Set, {seccompResult(chosenAction(Args, XFILTER_ACTION_ERRNO)),
                       Args.has(OPT_linear) ? Search::Linear : Search::Tree,
                       cantFail(Set.parseDenied())});
  if (!Bpf)
    return Bpf.takeError();
  Expected<std::vector<uint8_t>> Stub =
      buildStub(Program, *Bpf, Args.has(OPT_spec_allow));
  if (!Stub)
    return Stub.takeError();
  Wanted.Filters.push_back({*Bpf});
  return write(
      *File, Wanted,
      [&](ElfWriter &Copy) {
        return addStub(Copy, Program, *Stub, encodeNotes(Set));
      },
      Args.value(OPT_o));
}

} // namespace sysembed
