// SPDX-License-Identifier: MIT
//
// Grows the call graph until the libraries and symbols that it asks for by name
// are all in it. Then lists each claim that some instruction makes, such as a
// system call, and keeps those whose instruction survives the pruning.

#include "Layers.h"
#include "lift/stock/StockModule.h"
#include "solve/reachability/Loading.h"
#include "solve/reachability/Plugins.h"
#include "sysweir/Errors.h"
#include "sysweir/Powers.h"

#include "llvm/Support/Path.h"

using namespace llvm;

namespace sysweir {
namespace {

StringRef verbFor(const StockGraph &Graph, const Edge &E) {
  const Node &From = Graph[E.From.Node], &To = Graph[E.To];
  if (To.What != Node::Code)
    return To.What == Node::File ? "loads" : "refers to";
  if (E.IsInside)
    return "leads into";
  switch (E.What) {
  case Edge::Call:
    return "calls";
  case Edge::Invoked:
    return From.Body ? "leads to" : "runs";
  case Edge::Pointer:
    break;
  }
  if (From.Body)
    return "takes the address of";
  return From.What == Node::Variable ? "which points to"
                                     : "has data that points to";
}

std::vector<std::string> stepsTo(const StockGraph &Graph, const Pruning &Paths,
                                 Location Where) {
  std::vector<std::string> Steps;
  for (const Edge &E : Paths.pathTo(Where.Node))
    Steps.push_back(verbFor(Graph, E).str() + " " + Graph.describe({E.To}));
  return Steps;
}

void explainPowers(const StockGraph &Graph, const Pruning &Paths,
                   const Claim &What, Location Where, Extraction &Result) {
  Arch A = Result.Architecture;
  for (const Grant &G : allGrants(A, Graph.scope().loader())) {
    if (G.Number != What.Number || G.Argument != What.Which ||
        !G.When.overlaps(What.Values) || Result.Powers.count(G.Power.str()))
      continue;
    Result.Powers[G.Power.str()] = stepsTo(Graph, Paths, Where);
    Result.Powers[G.Power.str()].push_back(
        "gives " + syscallName(A, G.Number) + " " +
        (What.Values.Mask ? hex(What.Values.Value)
                          : "what is known only at run time") +
        ", at " + hex(Where.At));
  }
}

std::vector<std::string> explain(const StockGraph &Graph, const Pruning &Paths,
                                 const ReachingDef &By) {
  std::vector<std::string> Steps = stepsTo(Graph, Paths, By.Where);
  for (Location Inner : reverse(By.Through))
    Steps.push_back("passes the number to " + Graph.describe({Inner.Node}));
  Steps.push_back("makes the call at " +
                  hex(By.Through.empty() ? By.Where.At : By.Through[0].At));
  return Steps;
}

Extraction conclude(const StockGraph &Graph, Claims Found, Pruning &Paths,
                    const ExtractionOptions &Options) {
  claimSyscalls(Graph, Found);
  claimExecs(Graph, Found);
  claimArguments(Graph, Found);
  if (Options.Graph == GraphKind::Direct)
    Found.addGap(
        Gap::Graph,
        "the direct call graph leaves out every call through a pointer");
  const Scope &Files = Graph.scope();
  const Image &Program = Files.program().object().image();
  Extraction Result{Program.arch()};
  std::vector<std::vector<Location>> Goals;
  for (const auto &[What, Defs] : Found.All) {
    Goals.emplace_back();
    for (const ReachingDef &By : Defs)
      Goals.back().push_back(By.Where);
  }
  std::vector<std::optional<size_t>> Witnesses =
      Paths.findWitnesses(Goals, Options.Graph == GraphKind::Vacuumed);

  std::vector<const Claim *> Arguments;
  for (const auto &[Entry, Witness] : zip_equal(Found.All, Witnesses)) {
    const auto &[What, Defs] = Entry;
    if (!Witness)
      continue;
    switch (What.What) {
    case Claim::Syscall:
      Result.Syscalls[What.Number] = explain(Graph, Paths, Defs[*Witness]);
      for (const ReachingDef &By : Defs)
        if (const Loaded *In = Graph[By.Where.Node].In; Paths.isLive(By.Where))
          Result.Callers.insert(In == &Files.program() ? "(the program)"
                                                       : printable(In->name()));
      break;
    case Claim::Incomplete:
      Result.Gaps.push_back({Gap::Kind(What.Number), What.Text});
      break;
    case Claim::Waived:
      Result.Waived.push_back(What.Text);
      break;
    case Claim::Note:
      Result.Notes.push_back(What.Text);
      break;
    case Claim::Assumed:
      Result.Assumed.push_back(What.Text);
      break;
    case Claim::Command:
      Result.Commands.insert(What.Text);
      break;
    case Claim::Exec:
      Result.Execs.insert(What.Text);
      break;
    case Claim::OpenExec:
      Result.OpenExecs.push_back(What.Text);
      break;
    case Claim::Argument:
      Arguments.push_back(&What);
      explainPowers(Graph, Paths, What, Defs[*Witness].Where, Result);
      break;
    }
  }
  for (StringRef Name : libc::KernelsOwn)
    Result.Syscalls.try_emplace(
        *syscallNumber(Program.arch(), Name),
        std::vector<std::string>{
            "the kernel or the vDSO makes it for any program"});
  if (auto Set = make_first_range(Result.Syscalls); Result.Gaps.empty())
    Result.Arguments =
        rulesFrom(Graph, {Set.begin(), Set.end()}, Arguments).Arguments;

  for (auto [Id, N] : enumerate(Graph.nodes())) {
    if (Options.ListsFunctions && N.Body && Paths.isLive(Id))
      Result.Functions[printable(N.In->name())].insert(
          printable(N.In->File->describe(N.Body->Entry)));
    if (Options.Dump && N.Body && Paths.isLive(Id))
      N.function().dump(*Options.Dump, Graph.describe({N.Id}));
  }
  return Result;
}

Expected<Extraction> analyze(Libraries &Known, Module &Program, StringRef Path,
                             const ExtractionOptions &Options) {
  Scope Files(Known, Options);
  StockGraph Graph(Files, Options.Graph);
  Discovery Search(Known, Files);
  Loading Late(Files, Graph, Search, Options);
  if (Error E = Files.start(Program, Path))
    return std::move(E);
  Graph.load({}, Files.program());
  if (Files.loader())
    Graph.load({}, *Files.loader());
  if (Error E = Late.addNamedLibraries())
    return std::move(E);

  Plugins Hidden(Known.system(), Files, Graph);
  auto Complete = [&](Pruning &Paths) -> Expected<Extraction> {
    Claims Found;
    for (size_t Edges = 0;
         std::exchange(Edges, Graph.edges().size()) != Graph.edges().size();) {
      Graph.settle();
      if (Error E = Hidden.update())
        return std::move(E);
      Found = Late.update();
    }
    return conclude(Graph, std::move(Found), Paths, Options);
  };
  Pruning Paths(Graph), WiderPaths(Graph);
  Extraction Result = {}, Wider = {};
  if (Error E = Complete(Paths).moveInto(Result))
    return std::move(E);
  bool IsWider = Options.Layers && Files.loader() && Late.widen();
  if (Error E =
          IsWider ? Complete(WiderPaths).moveInto(Wider) : Error::success())
    return std::move(E);
  if (Options.Layers)
    findLayers({Known.system(), Graph, IsWider ? WiderPaths : Paths,
                Late.lookedUp(), IsWider ? Wider : Result},
               Options, Result);

  std::set<std::string> Read = Hidden.consulted();
  Read.insert(Search.consulted().begin(), Search.consulted().end());
  Read.insert(Files.missed().begin(), Files.missed().end());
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
  return !Object.elf().getHeader().e_shnum &&
         Object.wholeFile().take_front(Headers).contains("UPX!");
}

} // namespace

Extractor::Extractor(Root System)
    : Known(std::make_unique<Libraries>(
          std::move(System), []() -> std::unique_ptr<Module> {
            return std::make_unique<StockModule>();
          })) {}
Extractor::~Extractor() = default;

const Root &Extractor::system() const { return Known->system(); }

Expected<Extraction> Extractor::extract(StringRef Path,
                                        const ExtractionOptions &Options) {
  std::optional<std::string> Real =
      Options.Link ? Path.str() : system().resolve(Path);
  if (!Real)
    return errorCodeToError(errnoAsErrorCode());
  StockModule Program;
  if (Error E = Options.Link ? Program.open(Options.Link->Program, *Real)
                             : Program.open(system(), *Real))
    return std::move(E);
  const ElfObject &Object = Program.object();
  if (Object.image().isLibrary())
    return failure("a shared library: name a program that loads it");
  if (isPacked(Object))
    return failure("packed with UPX: unpack it with 'upx -d'");
  if (!Program.isCode(Object.image().entry()))
    return failure("no code at its entry point: is it a debug file?");
  return analyze(*Known, Program, Path, Options);
}

} // namespace sysweir
