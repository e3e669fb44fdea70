// SPDX-License-Identifier: MIT
//
// Grows the call graph until the libraries and symbols that it asks for by name
// are all in it. Then lists each claim that some instruction makes, such as a
// system call, and keeps those whose instruction survives the pruning.

#include "Broadcasts.h"
#include "Plugins.h"
#include "Pruning.h"
#include "sysweir/Errors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace sysweir {
namespace {

using Gap = Extraction::Gap;

struct Claim {
  enum Kind : uint8_t { Syscall, Incomplete, Note, Exec, OpenExec };
  Kind What;
  /// The call, or the kind of gap.
  uint32_t Number;
  std::string Text;

  bool operator<(const Claim &Other) const {
    return std::tie(What, Number, Text) <
           std::tie(Other.What, Other.Number, Other.Text);
  }
};

/// A function of libc, and which of its arguments names something.
struct NameTaker {
  StringLiteral Function;
  std::optional<unsigned> Argument;
};
constexpr NameTaker Openers[] = {{"dlopen", 0}, {"dlmopen", 1}};
constexpr NameTaker Finders[] = {{"dlsym", 1}, {"dlvsym", 1}};
constexpr NameTaker Starters[] = {
    {"execve", 0},      {"execv", 0},        {"execvp", 0},   {"execvpe", 0},
    {"execl", 0},       {"execle", 0},       {"execlp", 0},   {"execveat", 1},
    {"posix_spawn", 1}, {"posix_spawnp", 1}, {"fexecve", {}}, {"system", {}},
    {"popen", {}},      {"wordexp", {}}};

/// A restart, a handler's return, and what the vDSO may fall back on.
constexpr StringLiteral KernelsOwn[] = {"restart_syscall", "rt_sigreturn",
                                        "clock_gettime", "clock_getres",
                                        "gettimeofday"};

bool searchesWorkingDirectory(const ElfObject &Object) {
  StringRef List = Object.Runpath.value_or(Object.Rpath.value_or(""));
  return !List.empty() && any_of(split(List, ':'), [](StringRef Entry) {
    return !Entry.starts_with("/") && !Entry.starts_with("$ORIGIN") &&
           !Entry.starts_with("${ORIGIN}");
  });
}

/// The call to the function whose argument this is the origin of.
Spot lastCall(const Origin &By) {
  return By.Through.size() > 1 ? By.Through[1] : By.Where;
}

class Process {
public:
  Process(Libraries &Known, const ExtractionOptions &Options)
      : Known(Known), Options(Options), Files(Known, Options),
        Graph(Files, Options.Graph) {}
  Expected<Extraction> run(Module &Program, StringRef Path);

private:
  using NameUser = function_ref<Error(StringRef Function, const Origin &,
                                      std::optional<StringRef> Name)>;

  void claim(Claim What, Origin By) { Claims[What].push_back(std::move(By)); }
  void reportGap(Gap::Kind What, const Twine &Text, Origin By = {});
  Error forEachName(ArrayRef<NameTaker> Takers, NameUser Use);
  void invokeExports(Spot From, const Loaded &In, StringRef Name);
  Error addNamedLibraries();
  Error followLoading();
  void claimNumber(const Origin &By);
  void claimSyscalls();
  Error claimExecs();
  std::vector<std::string> explain(const Pruning &Paths,
                                   const Origin &By) const;
  Extraction conclude();

  Libraries &Known;
  const ExtractionOptions &Options;
  Scope Files;
  CallGraph Graph;
  std::map<Claim, std::vector<Origin>> Claims;
  /// Who has asked for which library, and for which symbol of which file.
  std::set<std::tuple<NodeId, uint64_t, const Loaded *, std::string>> Asked;
  std::set<const Loaded *> Opened;
};

void Process::reportGap(Gap::Kind What, const Twine &Text, Origin By) {
  bool IsAnswered =
      Options.Libraries && (What == Gap::Library || What == Gap::Symbol);
  if (!IsAnswered)
    claim({Claim::Incomplete, What, Text.str()}, std::move(By));
}

Error Process::forEachName(ArrayRef<NameTaker> Takers, NameUser Use) {
  for (size_t I = 0; I < Files.files().size(); ++I) {
    const Loaded &In = Files.files()[I];
    for (const NameTaker &Taker : Takers) {
      std::set<uint64_t> Entries;
      for (uint32_t Index : In.object().definitions(Taker.Function))
        Entries.insert(In.object().Symbols[Index].Address);
      if (!Files.loader() && !I)
        for (const NamedRange &F : In.File->landmarks().functions())
          if (F.Name == Taker.Function)
            Entries.insert(F.Address);

      bool IsNameless = Entries.empty() && !I && !Files.loader() &&
                        Taker.Function == "dlopen";
      if (IsNameless)
        Entries = findStaticDlopen(Graph);

      for (uint64_t Entry : Entries) {
        std::optional<NodeId> Id = Graph.find(In, Entry);
        if (!Id)
          continue;
        const auto &Registers = In.File->machine().convention().Arguments;
        for (const Origin &By : originsOfArgument(
                 Graph, *Id, Registers[Taker.Argument.value_or(0)])) {
          const Loaded *Caller = Graph[By.Where.Node].In;
          // One of these functions, working for another.
          if (Caller && Graph[By.Where.Node].Body && isLibc(Files, *Caller))
            continue;
          // libc also keeps it in a table, for the libraries that it has
          // opened.
          if (IsNameless && By.IsBeyondCalls && By.Through.size() == 1)
            continue;
          std::optional<StringRef> Name;
          if (By.Value && Taker.Argument)
            Name = !*By.Value ? ""
                              : Caller->object().stringAt(*By.Value -
                                                          Caller->File->base());
          if (Error E = Use(Taker.Function, By, Name))
            return E;
        }
      }
    }
  }
  return Error::success();
}

/// All of them if \p Name is empty.
void Process::invokeExports(Spot From, const Loaded &In, StringRef Name) {
  const ElfObject &Object = In.object();
  if ((!Name.empty() && Object.definitions(Name).empty()) ||
      !Asked.emplace(From.Node, From.At, &In, Name).second)
    return;
  for (uint32_t Index : Object.definitions(Name))
    Graph.invoke(From, {&In, &Object.Symbols[Index]});
  for (const DynamicSymbol &S : Object.Symbols)
    if (Name.empty() && S.IsDefined)
      Graph.invoke(From, {&In, &S});
}

Error Process::addNamedLibraries() {
  for (const NamedLibrary &Named :
       Options.Libraries.value_or(std::vector<NamedLibrary>())) {
    auto Found = Files.interpose(Named.Path);
    if (!Found)
      return Found.takeError();
    if (Found->empty())
      return failure("the library " + printable(Named.Path) +
                     ", which --dl-file names, was not found");
    for (const Loaded *File : *Found) {
      Graph.load({}, *File);
      if (Named.Symbols.empty())
        invokeExports({}, *File, "");
      for (const std::string &Symbol : Named.Symbols) {
        if (File->object().definitions(Symbol).empty())
          return failure(printable(Named.Path) + " does not export '" +
                         printable(Symbol) + "', which --dl-file names");
        invokeExports({}, *File, Symbol);
      }
    }
  }
  return Error::success();
}

Error Process::followLoading() {
  auto Unnamed = [&](Gap::Kind What, StringRef Function, const Origin &By) {
    reportGap(What,
              Graph.describe(lastCall(By)) + " calls " + Function +
                  " with a name that is known only at run time",
              By);
  };
  auto Open = [&](StringRef Function, const Origin &By,
                  std::optional<StringRef> Name) -> Error {
    // A relative path depends on where the program is started.
    if (!Name || (Name->contains('/') && !Name->starts_with("/") &&
                  !Name->starts_with("$"))) {
      Unnamed(Gap::Library, Function, By);
      return Error::success();
    }
    if (Name->empty())
      return Error::success();
    // The search path is that of the file that makes the last call.
    auto Found = Files.open(*Name, *Graph[lastCall(By).Node].In);
    if (!Found || Found->empty()) {
      claim({Claim::Note, 0,
             "it may open " + printable(*Name) + ", which is left out: " +
                 (Found ? "it is not installed" : toString(Found.takeError()))},
            By);
      return Error::success();
    }
    for (const Loaded *File : *Found) {
      if (Asked.emplace(By.Where.Node, By.Where.At, File, "/").second)
        Graph.load(By.Where, *File);
      Opened.insert(File);
      // dlsym cannot be told from any other function there.
      if (!Files.loader() && !Files.program().File->landmarks().hasSymbols())
        invokeExports(By.Where, *File, "");
    }
    return Error::success();
  };
  auto Find = [&](StringRef Function, const Origin &By,
                  std::optional<StringRef> Name) {
    if (!Name)
      Unnamed(Gap::Symbol, Function, By);
    for (const Loaded &File : Files.files())
      if (Name ? !Name->empty() : File.IsLate && Opened.count(&File))
        invokeExports(By.Where, File, Name.value_or(""));
    return Error::success();
  };
  if (Error E = forEachName(Openers, Open))
    return E;
  return forEachName(Finders, Find);
}

void Process::claimNumber(const Origin &By) {
  Arch A = Files.program().object().image().arch();
  if (!By.Value) {
    Spot Site = By.Through.empty() ? By.Where : By.Through.front();
    std::string Text = Graph.describe(By.furthestUse());
    if (Site.Node != By.furthestUse().Node)
      Text += ", through " + Graph.describe({Site.Node}) + ",";
    return reportGap(Gap::Number,
                     Text + " makes a system call whose number is known only "
                            "at run time",
                     By);
  }
  auto Number = uint32_t(*By.Value);
  // glibc's loader execs only when it is run as a command.
  bool IsLoaders = Graph[By.Where.Node].In == Files.loader() && !Files.isMusl();
  if (IsLoaders && syscallName(A, Number) == "execve")
    return;
  if (isX32(A, Number))
    return reportGap(Gap::Abi,
                     Graph.describe(By.Where) +
                         " uses the x32 ABI, which no filter allows",
                     By);
  claim({Claim::Syscall, Number}, By);
  if (StringRef(syscallName(A, Number)).starts_with("execve") &&
      !isLibc(Files, *Graph[By.Where.Node].In))
    claim({Claim::OpenExec, 0, Graph.describe(By.Where)}, By);
}

void Process::claimSyscalls() {
  for (auto [Index, N] : enumerate(Graph.nodes())) {
    auto Id = NodeId(Index);
    if (N.What == Node::File && Options.LibraryPath.empty() &&
        searchesWorkingDirectory(N.In->object()))
      reportGap(Gap::Library,
                Graph.describe({Id}) +
                    " looks for libraries relative to the working directory",
                {{Id}});
    if (N.What == Node::File)
      for (StringRef Name : N.In->object().Unusual)
        reportGap(Gap::Library,
                  Graph.describe({Id}) + " names " + printable(Name) +
                      " as an audit or filter library",
                  {{Id}});
    if (!N.Body)
      continue;
    if (Spot At = {Id, N.Body->ForeignSite}; At.At)
      reportGap(Gap::Abi,
                Graph.describe(At) +
                    " uses the 32-bit ABI, which no filter allows",
                {At});

    for (uint64_t Site : N.Body->Sites) {
      for (const Origin &By :
           originsAt(Graph, {Id, Site},
                     N.In->File->machine().convention().SyscallNumber)) {
        auto Repeated =
            By.Value ? std::nullopt : explainBroadcast(Graph, By.Where);
        for (const Origin &Each : Repeated.value_or(std::vector{By}))
          claimNumber(Each);
      }
    }
  }
}

Error Process::claimExecs() {
  return forEachName(Starters, [&](StringRef Function, const Origin &By,
                                   std::optional<StringRef> Name) {
    if (is_contained({"system", "popen", "wordexp"}, Function))
      claim({Claim::Exec, 0, "/bin/sh"}, By);
    if (Name && !Name->empty())
      claim({Claim::Exec, 0, Name->str()}, By);
    else
      claim({Claim::OpenExec, 0, Graph.describe({By.furthestUse().Node})}, By);
    return Error::success();
  });
}

std::vector<std::string> Process::explain(const Pruning &Paths,
                                          const Origin &By) const {
  std::vector<std::string> Steps;
  for (const Edge &E : Paths.pathTo(By.Where.Node)) {
    const Node &From = Graph[E.From.Node], &To = Graph[E.To];
    StringRef How = To.What == Node::File       ? "loads"
                    : To.What == Node::Variable ? "refers to"
                    : E.What == Edge::Call      ? "calls"
                    : E.What == Edge::Inside    ? "leads into"
                    : E.What == Edge::Invoked
                        ? (From.Body ? "looks up" : "runs")
                    : From.What == Node::File     ? "has data that points to"
                    : From.What == Node::Variable ? "which points to"
                                                  : "takes the address of";
    Steps.push_back(How.str() + " " + Graph.describe({E.To}));
  }
  for (Spot Inner : reverse(By.Through))
    Steps.push_back("passes the number to " + Graph.describe({Inner.Node}));
  Steps.push_back("makes the call at " +
                  hex(By.Through.empty() || !By.Through[0].At
                          ? By.Where.At
                          : By.Through[0].At));
  return Steps;
}

Extraction Process::conclude() {
  const Image &Program = Files.program().object().image();
  Extraction Result{Program.arch(), Program.buildId()};
  std::vector<std::vector<Spot>> Goals;
  for (const auto &[What, Origins] : Claims) {
    Goals.emplace_back();
    for (const Origin &By : Origins)
      Goals.back().push_back(By.Where);
  }
  Pruning Paths(Graph);
  std::vector<std::optional<size_t>> Witnesses =
      Paths.findWitnesses(Goals, Options.Graph == GraphKind::Vacuumed);

  for (const auto &[Entry, Witness] : zip_equal(Claims, Witnesses)) {
    const auto &[What, Origins] = Entry;
    if (!Witness)
      continue;
    switch (What.What) {
    case Claim::Syscall:
      Result.Syscalls[What.Number] = explain(Paths, Origins[*Witness]);
      for (const Origin &By : Origins)
        if (const Loaded *In = Graph[By.Where.Node].In;
            Paths.isLive(By.Where) && In != &Files.program())
          Result.Callers.insert(printable(In->name()));
        else if (Paths.isLive(By.Where))
          Result.Callers.insert("(the program)");
      break;
    case Claim::Incomplete:
      Result.Gaps.push_back({Gap::Kind(What.Number), What.Text});
      break;
    case Claim::Note:
      Result.Notes.push_back(What.Text);
      break;
    case Claim::Exec:
      Result.Execs.insert(What.Text);
      break;
    case Claim::OpenExec:
      Result.OpenExecs.push_back(What.Text);
      break;
    }
  }
  for (StringRef Name : KernelsOwn)
    Result.Syscalls.try_emplace(
        *syscallNumber(Program.arch(), Name),
        std::vector<std::string>{
            "the kernel or the vDSO makes it for any program"});

  for (auto [Id, N] : enumerate(Graph.nodes()))
    if (Options.ListsFunctions && N.Body && Paths.isLive(Id))
      Result.Functions[printable(N.In->name())].insert(
          printable(N.In->File->describe(N.Body->Entry)));
  return Result;
}

Expected<Extraction> Process::run(Module &Program, StringRef Path) {
  if (Error E = Files.start(Program, Path))
    return std::move(E);
  Graph.load({}, Files.program());
  if (Files.loader())
    Graph.load({}, *Files.loader());
  if (Error E = addNamedLibraries())
    return std::move(E);

  Plugins Hidden(Known.system(), Files, Graph);
  for (size_t Edges = 0;
       std::exchange(Edges, Graph.edgeCount()) != Graph.edgeCount();) {
    Graph.settle();
    Claims.clear();
    if (Error E = Hidden.update())
      return std::move(E);
    if (Error E = followLoading())
      return std::move(E);
  }
  claimSyscalls();
  if (Error E = claimExecs())
    return std::move(E);
  if (Options.Graph == GraphKind::Direct)
    reportGap(Gap::Graph,
              "the direct call graph leaves out every call through a pointer");
  Extraction Result = conclude();

  std::set<std::string> Read = Hidden.consulted();
  for (const Loaded &File : drop_begin(Files.files()))
    if (!Hidden.consulted().count(sys::path::parent_path(File.Path).str()))
      Read.insert(File.Path);
  if (Files.loader() && !Files.isMusl())
    Read.insert(Known.system().outer("/etc/ld.so.preload"));
  for (const std::string &Each : Read)
    Result.Sources[Known.system().inner(Each)] = Known.digest(Each);
  return Result;
}

/// Its real code appears only when it runs.
bool isPacked(const ElfObject &Object) {
  constexpr size_t Headers = 1024;
  const ElfFile &Elf = Object.elf();
  return !Elf.getHeader().e_shnum &&
         StringRef(reinterpret_cast<const char *>(Elf.base()), Elf.getBufSize())
             .take_front(Headers)
             .contains("UPX!");
}

} // namespace

Extractor::Extractor(Root System)
    : Known(std::make_unique<Libraries>(std::move(System))) {}
Extractor::~Extractor() = default;

const Root &Extractor::system() const { return Known->system(); }

Expected<Extraction> Extractor::extract(StringRef Path,
                                        const ExtractionOptions &Options) {
  std::optional<std::string> Real = system().resolve(Path);
  if (!Real)
    return errorCodeToError(errnoAsErrorCode());
  if (!sys::fs::is_regular_file(*Real))
    return failure("not a regular file");
  Expected<std::unique_ptr<Module>> Program = Module::open(system(), *Real);
  if (!Program)
    return Program.takeError();
  const ElfObject &Object = (*Program)->object();
  if (Object.image().isLibrary())
    return failure("a shared library: name a program that loads it");
  if (isPacked(Object))
    return failure("packed with UPX: unpack it with 'upx -d'");
  if (!(*Program)->isCode(Object.image().entry()))
    return failure("no code at its entry point: is it a debug file?");
  return Process(*Known, Options).run(**Program, Path);
}

} // namespace sysweir
