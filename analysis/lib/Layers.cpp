// SPDX-License-Identifier: MIT
//
// Rows of separate libraries cannot be united, as what follows a return depends
// on the caller. So one policy covers all the modules, laid end to end.
//
// The stock front end has found them, and what dlsym may return. If each has
// its facts, they are lifted again with those. Else the stock graph serves.

#include "Layers.h"
#include "LinkedAnalysis.h"
#include "solve/order/Phases.h"
#include "sysweir/Errors.h"
#include "sysweir/Powers.h"
#include "llvm/Support/Parallel.h"
#include <future>

using namespace llvm;

namespace sysweir {
namespace {

using Gap = Extraction::Gap;

/// The program, its loader, and the others that it may load.
std::vector<const Loaded *> liveFiles(const Findings &Found) {
  std::set<const Loaded *> Live;
  for (const Node &N : Found.Graph.nodes())
    if (N.What == Node::File && Found.Paths.isLive(N.Id))
      Live.insert(N.In);
  std::vector<const Loaded *> Files;
  for (const Loaded &In : Found.Graph.scope().files())
    if (Live.count(&In))
      Files.push_back(&In);
  return Files;
}

/// Gives each file its start. Returns the obstacle, if there is one.
std::string listModules(const Findings &Found, ArrayRef<const Loaded *> Files,
                        std::vector<Policy::Module> &Modules) {
  constexpr uint64_t MostData = 1 << 30;
  const Scope &All = Found.Graph.scope();
  std::map<Policy::Digest, uint64_t> Starts;
  uint64_t End = 0;
  for (const Loaded *In : Files) {
    const Image &File = In->File->image();
    bool IsProgram = In == &All.program();
    std::optional<Policy::Digest> Code =
        IsProgram ? Policy::Digest() : In->File->digest();
    if (!Code)
      return printable(In->name()) +
             " has too many segments of code, or a damaged one";
    // The kernel cannot tell two copies apart.
    auto [Start, IsNew] = Starts.try_emplace(*Code, End);
    In->Start = Start->second;
    if (!IsNew)
      continue;
    // A program may run its data.
    uint64_t Size = File.endOfMemory(ELF::PF_X);
    if (uint64_t DataEnd = File.endOfMemory(ELF::PF_W);
        IsProgram && DataEnd - Size < MostData)
      Size = DataEnd;
    Size = alignTo(Size, SYSFLOW_CODE_ALIGNMENT);
    Modules.push_back({IsProgram ? "" : Found.System.inner(In->Path),
                       File.buildId(), *Code, End, Size});
    End += Size;
  }
  // What the program needs at its start is never unloaded.
  const Loaded *Libc = All.loader();
  for (const Loaded *In : Files)
    if (All.isLibc(*In) && In != All.loader() && !In->IsLate && !In->IsOptional)
      Libc = In;
  for (Policy::Module &M : Modules)
    M.IsResident = M.Address == Libc->Start;
  // No state of a file that is never loaded may pass for another's.
  for (const Loaded &In : All.files())
    if (!is_contained(Files, &In))
      In.Start = std::exchange(End, End + In.File->image().endOfMemory());
  return "";
}

/// The same files, with their facts.
class Relinked {
public:
  /// False if any has none that can be used.
  bool open(const Findings &Found, ArrayRef<const Loaded *> Files,
            const ExtractionOptions &Options);

  Process All;

private:
  SmallVector<Address, 1> addressesOf(ArrayRef<Definition> Some) const;

  std::deque<Facts> Decoded;
  std::deque<LinkedModule> Modules;
  DenseMap<const Loaded *, const Loaded *> Twins;
};

SmallVector<Address, 1> Relinked::addressesOf(ArrayRef<Definition> Some) const {
  SmallVector<Address, 1> Found;
  for (Definition D : Some)
    if (const Loaded *Twin = Twins.lookup(D.In);
        Twin && D.Symbol->Type != ELF::STT_TLS)
      Found.push_back({Twin, D.Symbol->Address});
  return Found;
}

bool Relinked::open(const Findings &Found, ArrayRef<const Loaded *> Files,
                    const ExtractionOptions &Options) {
  const Scope &Stock = Found.Graph.scope();
  if (!Stock.isMusl())
    return false;
  for (const Loaded *In : Files) {
    Bytes Stored = Options.Link && In == Files[0]
                       ? Options.Link->Facts
                       : In->File->storedFacts(Found.System);
    if (Stored.empty() ||
        errorToBool(decodeFacts(Stored).moveInto(Decoded.emplace_back())) ||
        errorToBool(Modules.emplace_back().open(
            arrayRefFromStringRef(In->object().wholeFile()), Decoded.back())))
      return false;
    Twins[In] = &All.Files.emplace_back(Loaded{&Modules.back(), In->Path});
    Twins[In]->Start = In->Start;
  }
  for (const Loaded *In : Files) {
    const Loaded *Twin = Twins[In];
    for (const DynamicSymbol &S : In->object().Symbols)
      All.Bindings[Twin].push_back(addressesOf(Stock.bind(*In, S)));
    All.Originals[Twin].resize(In->object().Symbols.size());
    for (const Pointer &P : In->object().Pointers) {
      if (P.What != Pointer::Copied || !P.Symbol)
        continue;
      const DynamicSymbol &S = In->object().Symbols[P.Symbol];
      All.Originals[Twin][P.Symbol] =
          addressesOf(Stock.bind(*In, S, /*SkipsOwn=*/true));
      Twin->File->facts().noteWritable({P.Place, P.Place + S.Size});
    }
  }
  append_range(All.LookedUp, addressesOf(Found.LookedUp));
  return true;
}

void withFacts(const Process &All, const ExtractionOptions &Options,
               Extraction &Result) {
  LinkedAnalysis Done(All, Options.LogLayers);
  Result.Layers = Done.policy(Options.Layers);
  Result.OriginObstacle = Done.OriginObstacle;
  Result.FlowObstacle = Done.FlowObstacle;
  Result.LayerWarnings = Done.Warnings;
}

/// The two longest steps, at once. With all routines lifted, they only read the
/// graph.
StackUse checkAndSpecialise(const CallGraph &Graph, const Numbers &Made,
                            std::optional<Variants> &Specialised) {
  parallelForEach(Graph.nodes(), [&](const Node &N) {
    if (N.Body && Graph.covers(N.In))
      N.function();
  });
  Specialised.emplace(Graph);
  std::vector<const Node *> Gaining;
  for (const Node &F : Graph.routines())
    if (Made.mayRun({F.Id, Xref::Nowhere}) && Specialised->mayGain(F))
      Gaining.push_back(&F);

  auto Checked = std::async(std::launch::async, [&] {
    StackUse Stacks = checkStacks(Graph);
    // A function keeps its evaluation, so this helps from the other end.
    for (const Node *F : reverse(Gaining))
      F->function().under({});
    return Stacks;
  });
  for (const Node *F : Gaining)
    Specialised->forAnyCaller(*F);
  return Checked.get();
}

void withoutFacts(const Findings &Found, const ExtractionOptions &Options,
                  Extraction &Result) {
  const StockGraph &Graph = Found.Graph;
  Policy &P = Result.Layers = {Result.Architecture, Options.Layers};
  auto Set = make_first_range(Found.Widest.Syscalls);
  P.MakesCode = Graph.loader() && powersOf({P.Architecture,
                                            {Set.begin(), Set.end()},
                                            Found.Widest.Arguments,
                                            true})
                                      .count("make-code");
  Numbers Made(Graph, &Found.Paths, {Set.begin(), Set.end()});
  std::optional<Variants> Specialised;
  StackUse Stacks{"Go's scheduler moves threads between stacks"};
  if (all_of(Graph.scope().files(), [](const Loaded &In) {
        return In.File->symbolMap().goFunctions().empty();
      })) {
    Stacks = checkAndSpecialise(Graph, Made, Specialised);
  }
  Result.FlowObstacle = Stacks.Obstacle;
  if (!Stacks.Obstacle.empty()) {
    P.Layers &= ~SYSWEIR_LAYER_FLOW;
    P.States = findStates(Graph, Made);
  } else {
    // Nothing shows that it makes no code.
    FlowGraph Flow =
        buildFlowGraph(Graph, CallTargets(Graph, Handlers::InThePool), Made,
                       *Specialised, Stacks, {/*Exists=*/true});
    if (P.hasFlow() && Flow.Landings.size() > SYSFLOW_MAX_LANDINGS) {
      Result.FlowObstacle =
          "a signal handler may send it to more places than a policy holds";
      P.Layers &= ~SYSWEIR_LAYER_FLOW;
    }
    ArgumentHints Hints(Graph, Flow);
    constrainStates(Flow, Hints);
    addStates(Flow, Hints, P);
  }
  P.LogLayers = Options.LogLayers & P.Layers;
  std::set<uint64_t> OpenSites;
  for (const Policy::State &S : P.States)
    if (!S.Number)
      OpenSites.insert(S.Site);
  for (const Node &F : Graph.routines())
    for (uint64_t At : F.Body->Sites)
      if (OpenSites.erase(F.site(At)))
        Result.LayerWarnings.push_back(
            Graph.describe({F.Id, At}) +
            " takes its number at run time, so it may make any system call");
}

} // namespace

void findLayers(const Findings &Found, const ExtractionOptions &Options,
                Extraction &Result) {
  const Scope &Files = Found.Graph.scope();
  bool MayLoad = Files.files().size() > 1 || !Files.missed().empty() ||
                 !Result.Waived.empty();
  for (const Gap &Each : Result.Gaps) {
    MayLoad |= Each.What == Gap::Library;
    // The kernel would refuse it a library that it may well need.
    if (Each.What == Gap::Abi || Each.What == Gap::Graph ||
        (Files.loader() && Each.What != Gap::Number))
      Result.OriginObstacle = Each.Text;
  }
  std::vector<const Loaded *> Live = liveFiles(Found);
  std::vector<Policy::Module> Modules;
  if (Files.loader() && Result.OriginObstacle.empty())
    Result.OriginObstacle = listModules(Found, Live, Modules);
  if (!Result.OriginObstacle.empty())
    return;

  if (Relinked Again; Again.open(Found, Live, Options))
    withFacts(Again.All, Options, Result);
  else
    withoutFacts(Found, Options, Result);
  if (!(Options.Layers & SYSWEIR_LAYER_FLOW))
    Result.FlowObstacle.clear();
  Result.Layers.RefusesLibraries = MayLoad && !Files.loader();
  Result.Layers.Modules = std::move(Modules);
}

} // namespace sysweir
