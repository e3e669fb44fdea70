// SPDX-License-Identifier: MIT

#include "Policies.h"
#include "Json.h"
#include "Stub.h"
#include "Summary.h"
#include "Watchdog.h"
#include "sysweir/Errors.h"
#include "llvm/ADT/StringSwitch.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

Expected<Root> openRoot(StringRef Directory) {
  return Root::open(Directory.empty() ? "/" : Directory);
}

std::string locateProgram(const Root &System, StringRef Named) {
  if (System.isThisMachine())
    return Named.str();
  return System.resolve(System.locate(Named)).value_or(Named.str());
}

Expected<std::unique_ptr<Input>> openProgram(const Root &System,
                                             StringRef Named) {
  if (System.isThisMachine())
    return Input::open(Named);
  // A link that leads nowhere in the root may lead to this machine's own file.
  std::optional<std::string> Real = System.resolve(System.locate(Named));
  if (!Real)
    return fileError(Named, errnoAsErrorCode());
  return Input::open(*Real);
}

std::optional<Arch> chosenArch(const Arguments &Args) {
  if (!Args.has(OPT_arch))
    return std::nullopt;
  return Args.value(OPT_arch) == "aarch64" ? Arch::AArch64 : Arch::X86_64;
}

/// sysfilter's format.
static Error readLibraries(StringRef Path, std::vector<NamedLibrary> &To) {
  constexpr StringLiteral Example =
      R"([{"path": "mod.so", "symbols": ["init"]}])";
  Expected<json::Value> Value = readJson(Path, Example);
  if (!Value)
    return Value.takeError();
  if (!Value->getAsArray())
    return failure("not an array such as " + Example);
  for (const json::Value &Entry : *Value->getAsArray()) {
    const json::Object *Keys = Entry.getAsObject();
    if (Error E =
            Keys ? checkKeys(*Keys, {"path", "symbols"}) : Error::success())
      return E;
    if (!Keys || !Keys->getString("path"))
      return failure(R"(each entry must be an object with a "path", as in )" +
                     Example);
    NamedLibrary &Library = To.emplace_back();
    Library.Path = Keys->getString("path")->trim();
    if (Error E = stringsAt(*Keys, "symbols").moveInto(Library.Symbols))
      return E;
    for (std::string &Symbol : Library.Symbols)
      Symbol = StringRef(Symbol).trim().str();
  }
  return Error::success();
}

Expected<std::unique_ptr<Policies>> Policies::create(const Arguments &Args,
                                                     StringRef Directory) {
  Expected<Root> System = openRoot(Directory);
  if (!System)
    return System.takeError();
  std::unique_ptr<Policies> Result(new Policies(std::move(*System)));
  ExtractionOptions &Options = Result->Options;
  Options.Graph = StringSwitch<GraphKind>(Args.value(OPT_call_graph))
                      .Case("direct", GraphKind::Direct)
                      .Case("address-taken", GraphKind::AddressTaken)
                      .Default(GraphKind::Vacuumed);
  Options.Dump = Args.has(OPT_dump) ? &outs() : nullptr;
  Options.ListsFunctions = Args.has(OPT_functions);
  for (StringRef List : Args.values(OPT_library_path))
    for (StringRef Directory : split(List, ':'))
      Options.LibraryPath.push_back(Result->system().locate(Directory));
  if (const char *List = getenv("LD_LIBRARY_PATH");
      List && Result->system().isThisMachine())
    for (StringRef Directory : split(List, ':'))
      if (!Directory.empty())
        Options.PossibleLibraryPath.push_back(
            Result->system().locate(Directory));
  if (Args.has(OPT_dl_file))
    Options.Libraries.emplace();
  for (StringRef Path : Args.values(OPT_dl_file))
    if (Error E = readLibraries(Path, *Options.Libraries))
      return fileError(Path, std::move(E));
  if (const char *List = getenv("LD_PRELOAD");
      List && *List && Result->system().isThisMachine() && !Options.Libraries)
    Result->Preload = printable(List);
  return Result;
}

/// The calls that the linker found in the program.
static Expected<SetPolicy> linkedSet(Input &File) {
  Expected<Policy> Linked = File.policy();
  if (!Linked)
    return Linked.takeError();
  SetPolicy Result(Linked->Architecture);
  for (const Policy::State &S : Linked->States) {
    if (S.Number)
      Result.add(S.Number, S.Arguments);
    else
      Result.Gaps.push_back(describeOpenSite(File, *Linked, S));
  }
  Result.Arguments = coarsen(Result).Arguments;
  if (!Result.Gaps.empty())
    Result.Arguments.clear();
  if (File.image().hasWritableCode())
    for (StringRef Name : {"mmap", "mprotect"})
      Result.Arguments.erase(*syscallNumber(Result.Architecture, Name));
  if (Result.canExec()) {
    Execs Children = File.execs(*Linked);
    Result.Execs = std::move(Children.Named);
    Result.OpenExecs = std::move(Children.Open);
  }
  return Result;
}

static SetPolicy fromExtraction(Extraction &Found) {
  SetPolicy Result(Found.Architecture);
  Result.Reasons = std::move(Found.Powers);
  for (auto &[Number, Steps] : Found.Syscalls) {
    Result.Syscalls.insert(Number);
    Result.Reasons[syscallName(Found.Architecture, Number)] = std::move(Steps);
  }
  if (Found.Gaps.empty())
    Result.Arguments = std::move(Found.Arguments);
  for (const Extraction::Gap &Gap : Found.Gaps)
    Result.Gaps.push_back(Gap.Text);
  Result.Waived = std::move(Found.Waived);
  Result.Notes = std::move(Found.Notes);
  Result.Assumed = std::move(Found.Assumed);
  Result.Commands = std::move(Found.Commands);
  Result.Sources.insert(Found.Sources.begin(), Found.Sources.end());
  Result.Execs = std::move(Found.Execs);
  Result.OpenExecs = std::move(Found.OpenExecs);
  Result.Functions = std::move(Found.Functions);
  return Result;
}

Expected<SetPolicy> Policies::ofCode(StringRef Named, Input &File,
                                     Extraction *Details, uint32_t Layers,
                                     uint32_t LogLayers) {
  std::string Path = system().locate(Named);
  SetPolicy Result;
  if (File.image().isLinkedAlone()) {
    if (Error E = linkedSet(File).moveInto(Result))
      return std::move(E);
  } else {
    ExtractionOptions Wanted = Options;
    Wanted.Layers = Layers;
    Wanted.LogLayers = LogLayers;
    Expected<Extraction> Found = Engine.extract(Path, Wanted);
    if (!Found)
      return fileError(Named, Found.takeError());
    if (!Preload.empty() && !Found->Sources.empty())
      Found->Gaps.push_back({Extraction::Gap::Library,
                             "LD_PRELOAD is set, to " + Preload +
                                 ", and what it loads is not in the set"});
    Result = fromExtraction(*Found);
    if (Details)
      *Details = std::move(*Found);
  }
  Result.Program = system().inner(Path);
  Result.BuildId = File.image().buildId();
  Result.LoadsLibraries = !Result.isOfStaticProgram();
  if (auto Carried = expectedToStdOptional(File.confinement()))
    Result.Denied = Carried->Notes.Denied;
  if (Result.canExec() && Result.Execs.empty() && Result.OpenExecs.empty())
    Result.OpenExecs.emplace_back("the program");
  return Result;
}

Expected<SetPolicy> Policies::derive(StringRef Named, Extraction *Details,
                                     uint32_t Layers, uint32_t LogLayers) {
  Watched Work(Named);
  Expected<std::unique_ptr<Input>> File = open(Named);
  if (!File)
    return File.takeError();
  return ofCode(Named, **File, Details, Layers, LogLayers);
}

Expected<SetPolicy> Policies::derive(StringRef Named, Input &File) {
  Watched Work(Named);
  return ofCode(Named, File, nullptr);
}

Expected<SetPolicy> Policies::read(StringRef Path, std::optional<Arch> A) {
  Expected<SetPolicy> Result = readPolicyFile(Path, A);
  if (std::string Staleness =
          Result ? describeStaleness(system(), *Result) : "";
      !Staleness.empty())
    warn(printablePath(Path) + ": " + Staleness);
  return Result;
}

Expected<SetPolicy> Policies::ofProgram(StringRef Named, Input &File) {
  if (File.image().filters().empty() && File.image().injected().empty())
    return derive(Named, File);
  Confinement Carried;
  if (Error E = File.confinement().moveInto(Carried))
    return std::move(E);
  if (Carried.Filters.empty())
    return derive(Named, File);

  // Its code can still say why, and what it execs.
  Arch Own = File.image().arch();
  std::optional<SetPolicy> Code = expectedToStdOptional(derive(Named, File));
  SetPolicy Result = Code.value_or(SetPolicy(Own));
  Result.Syscalls = SetSummary(Own, Carried.Filters).Numbers;
  Result.Arguments.clear();
  for (const Filter &F : Carried.Filters)
    narrow(Result, F);
  // Its filters leave the arguments to origin, which children would not have.
  if (Code && Carried.Sites.Layers && !Result.canExec())
    for (const auto &[Number, Arguments] : Code->Arguments)
      for (const auto &[Argument, Choices] : Arguments)
        Result.restrict(Number, Argument, Choices);
  Result.LoadsLibraries |= File.image().hasLoader();
  Result.Denied = Carried.Notes.Denied;
  if (!Code && Result.canExec())
    Result.OpenExecs.emplace_back("the program");
  Result.Gaps = Carried.Notes.Gaps;
  Result.Waived = Carried.Notes.Waived;
  Result.Assumed = Carried.Notes.Assumed;
  return Result;
}

Expected<SetPolicy> Policies::toStart(StringRef Named, std::optional<Arch> A) {
  std::unique_ptr<Input> File;
  if (Error E = open(Named).moveInto(File))
    return std::move(E);
  if (Arch Own = File->image().arch(); Own != A.value_or(Own))
    return fileError(Named, failure("a program for " + archName(Own) +
                                    ", not for " + archName(*A)));
  Expected<SetPolicy> Set = ofProgram(Named, *File);
  // Its first instructions install its own filter, which does not cover them.
  if (Set && !File->image().injected().empty())
    addStubCalls(*Set);
  return Set;
}

std::string describeStaleness(const Root &System, const SetPolicy &Set) {
  Names Changed;
  for (const auto &[Path, Digest] : Set.Sources)
    if (System.digest(Digest.empty() ? System.outer(Path)
                                     : System.locate(Path)) != Digest)
      Changed.insert(printable(Path));
  // The program itself may since have been given a filter.
  if (!Set.BuildId.empty())
    if (auto File = expectedToStdOptional(openProgram(System, Set.Program));
        File && (*File)->image().buildId() != Set.BuildId)
      Changed.insert(printable(Set.Program));
  if (Changed.empty())
    return "";
  return "the policy is stale, or is for another --root; extract it again. "
         "These have changed: " +
         abridged(Changed);
}

std::string describeStaleness(const Root &System, const Policy &Sites) {
  Names Changed;
  // One that is missing may have been installed elsewhere.
  for (const Policy::Module &M : Sites.Modules)
    if (auto File = M.Address
                        ? expectedToStdOptional(openProgram(System, M.Path))
                        : std::nullopt;
        File && digestOfCode((*File)->contents()) != M.Code)
      Changed.insert(printable(M.Path));
  if (Changed.empty())
    return "";
  return "the kernel will refuse libraries that have changed; run sysembed "
         "embed --layers " +
         join(layerNames(false, Sites.Layers), ",") +
         " on it: " + abridged(Changed);
}

} // namespace sysembed
