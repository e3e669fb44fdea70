// SPDX-License-Identifier: MIT
//
// Joins the flows that the compiler recorded into one problem for PointsTo.
// Types play no part, so casts change nothing.
//
// An object is a function, a chunk of data, a stack object, or all that one
// function gets from malloc. All that code without facts is given, returns or
// refers to is in the pool.
//
// Most objects of a class escape, and their vtables with them. So a method is
// followed by its slot instead, in all the vtables that live code refers to.

#include "runtime/Kernel.h"
#include "runtime/Musl.h"
#include "solve/pointers/CallTargets.h"
#include "solve/pointers/PointsTo.h"
#include "solve/pointers/Vtables.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/BinaryFormat/ELF.h"

using namespace llvm;

namespace sysweir {
namespace {

using Flow = FunctionFacts::Flow;
using Holder = PointsTo::Node;
using Object = PointsTo::Object;
constexpr Holder PoolNode = PointsTo::Pool;
constexpr uint32_t PointerSize = 8;

/// The nodes of a function with flows, from its first. A call writes the
/// Passed slots and the function reads the Received ones: they differ only in
/// that AnySlot fans out and in.
enum : uint8_t {
  Slots = Place::AnySlot + 1,
  Passed = 0,
  Received = Passed + Slots,
  IndirectlyPassed = Received + Slots,
  Returned = IndirectlyPassed + Slots,
  Called,
  IndirectlyReturned,
  NodesPerFunction,
};

bool hasFlows(const Node &F) { return F.Body->Compiled || F.is(musl::Clone); }

std::optional<Extent> dataAt(Address Where) {
  const CodeMap &Map = Where.In->File->facts();
  ArrayRef<Range> Chunk = Map.chunksIn({Where.At, Where.At + 1});
  if (!Where.At || Chunk.empty() || Map.isCode(Where.At))
    return std::nullopt;
  return Extent{Chunk[0], Where.In};
}

class Solver {
public:
  /// With \p Traced, each address has a tag beside it.
  Solver(const CallGraph &Graph, Handlers Rule, Methods Virtual,
         std::optional<ArrayRef<CallArgument>> Traced = std::nullopt);

  Callees calledBy(const Node &F) const {
    return hasFlows(F) ? heldBy(nodeOf(&F, Called)) : Callees();
  }
  Callees pool() const { return heldBy(PoolNode); }
  Callees handlers() const;
  Callees resumedAt() { return heldBy(fieldNode(saved::pc())); }
  std::vector<Extent> variablesInRelro() const;
  OwnMemory ownMemory() const;

private:
  /// What one function's places stand for.
  struct Scope {
    const Node &In;
    DenseMap<uint64_t, Holder> Numbered{0};
    Holder Allocated = PoolNode;
  };

  Holder nodeOf(const Node *F, unsigned Which) const {
    return F && FirstNodes[F->Id] ? FirstNodes[F->Id] + Which : PoolNode;
  }
  /// The graph's nodes come first among the objects.
  static Object objectOf(const Node &F) { return F.Id + 1; }
  const Node *functionOf(Object O) const {
    return Sets.kindOf(O) == PointsTo::Kind::Code ? &Graph[O - 1] : nullptr;
  }
  Object objectOf(Extent Chunk);
  Holder pointerToNewObject();
  void holdTag(Holder In, Address Of);
  void addTagsAt(Holder N, std::vector<Extent> &Out) const;
  Holder addressOf(Address Symbol);
  SmallVector<const Node *, 1> functionsAt(Address Symbol) const;
  Holder argumentOf(Address Callee, uint8_t Slot);
  Holder resultOf(Scope &S, uint64_t Callee);
  void findAllocators();
  Holder fieldNode(Place Field);
  Holder resolve(Scope &S, const Place &P);
  Callees heldBy(Holder N) const;

  /// Lets \p Caller, or with null the pool, call \p Callee; likewise for null.
  void bind(const Node *Caller, const Node *Callee);
  void addKernel();
  void addParameters(const Node &F);
  void addFlows(const Node &F, ArrayRef<Flow> Flows);
  void addFunction(const Node &F);
  void addNumbersIn(Extent Chunk, Object O);
  Holder initialCell(Address Place);
  void addPointerToData(const Loaded &In, const Layout::Reference &R);
  void addPointerToCode(Address Place, const Node &To);
  void addInitializers(const Loaded &In);
  void addEdge(const Edge &E);
  void leak(Extent Data);

  const CallGraph &Graph;
  PointsTo Sets;
  std::vector<Holder> FirstNodes;
  DenseMap<Holder, const Node *> Callers;
  using Key = decltype(Address().key());
  DenseMap<Key, Object> Chunks;
  DenseMap<Key, Holder> Addresses;
  DenseMap<uint64_t, Holder> Fields;
  DenseSet<std::pair<Key, uint64_t>> Leaked;
  DenseSet<const Node *> Allocators;
  Holder HandlersNode = PoolNode;
  /// Nothing is taken to hold its address.
  const Node *PrivateHandler = nullptr;

  std::optional<ArrayRef<CallArgument>> Traced;
  /// The first of a node for each of them.
  Holder TracedNodes = PoolNode;
  DenseMap<Key, Object> Tags;
  MapVector<Object, Extent> Tagged;
};

Solver::Solver(const CallGraph &Graph, Handlers Rule, Methods Virtual,
               std::optional<ArrayRef<CallArgument>> Traced)
    : Graph(Graph), Traced(Traced) {
  for (const Node &F : Graph.nodes()) {
    Sets.addObject(PointsTo::Kind::Code);
    FirstNodes.push_back(F.Body && hasFlows(F) ? Sets.addNodes(NodesPerFunction)
                                               : PoolNode);
  }
  findAllocators();
  if (Virtual == Methods::InThePool || mayReadVtablesUnseen(Graph))
    Sets.copy(fieldNode(marked::method(std::nullopt)), PoolNode);
  HandlersNode = fieldNode(musl::handlerField());
  Sets.watch(HandlersNode);
  if (Rule == Handlers::InThePool) {
    Sets.copy(HandlersNode, PoolNode);
    Sets.copy(PoolNode, HandlersNode);
  } else {
    PrivateHandler = findBroadcastHandler(Graph);
  }
  for (Place Field : {saved::pc(), saved::step(), saved::stack(),
                      saved::other(), saved::jumpBuffer()})
    Sets.copy(fieldNode(Field), PoolNode);
  addKernel();
  if (Traced)
    TracedNodes = Sets.addNodes(Traced->size());

  for (const Node &F : Graph.routines())
    if (hasFlows(F))
      addFunction(F);
  for (const Edge &E : Graph.edges())
    addEdge(E);
  for (const Node &N : drop_begin(Graph.nodes())) {
    const CodeMap &Map = N.module().facts();
    if (N.What == Node::File && N.module().hasFacts())
      addInitializers(*N.In);
    for (const Layout::Reference &R :
         Map.referencesIn({N.Data.Address, N.Data.Address + N.Data.Size}))
      if (!Map.isCode(R.Extent.Begin) ||
          (R.What != Layout::Reference::Inexact && !Map.isCode(R.Place) &&
           Map.isCode(R.Target) && Map.namesData(R.Target)))
        addPointerToData(*N.In, R);
  }
  Sets.solve([&](Holder At, Object Held) {
    const Node *Caller = Callers.lookup(At), *Callee = functionOf(Held);
    if (Sets.kindOf(Held) != PointsTo::Kind::Tag &&
        (!Caller || !Callee || slotsNeededBy(*Callee) <= slotsSetBy(*Caller)))
      bind(Caller, Callee);
  });
}

void Solver::findAllocators() {
  auto IsMalloc = [](const Node &F) {
    return musl::isMalloc(F.module().facts(), *F.Body);
  };
  for (const Node &F : Graph.routines()) {
    auto Callees = map_range(F.Outgoing, [&](uint32_t Index) -> const Node & {
      return Graph[Graph.edge(Index).To];
    });
    auto IsNamedMalloc = [](const Node &N) {
      return N.Body && N.module().facts().hasSymbol(N.entry(), {"malloc"});
    };
    if (IsMalloc(F) ||
        (musl::isCalloc(F.module().facts(), *F.Body) &&
         any_of(Callees, IsNamedMalloc) &&
         all_of(make_filter_range(Callees, IsNamedMalloc), IsMalloc)))
      Allocators.insert(&F);
  }
}

Object Solver::objectOf(Extent Chunk) {
  if (Object Known = Chunks.lookup({Chunk.In, Chunk.Begin}))
    return Known;
  const CodeMap &Map = Chunk.In->File->facts();
  // RELRO is writable at first, and in most static programs for good.
  bool IsConstant = !(Map.image().rightsAt(Chunk.Begin) & ELF::PF_W) &&
                    !Map.isMadeWritable(Chunk);
  Object New = Chunks[{Chunk.In, Chunk.Begin}] = Sets.addObject(
      IsConstant ? PointsTo::Kind::Constant : PointsTo::Kind::Variable);
  addNumbersIn(Chunk, New);
  return New;
}

/// A number without a relocation may be a fixed address.
void Solver::addNumbersIn(Extent Chunk, Object O) {
  constexpr size_t MostRuns = 256;
  const CodeMap &Map = Chunk.In->File->facts();
  Bytes Data = Map.image().initial(Chunk.Begin, Chunk.End - Chunk.Begin);
  SmallVector<PointsTo::Access> Runs;
  for (uint64_t At = 0; At < Data.size() && Runs.size() <= MostRuns;
       At += PointerSize) {
    uint64_t Word = Chunk.Begin + At;
    if (all_of(Data.drop_front(At).take_front(PointerSize),
               [](uint8_t Byte) { return !Byte; }) ||
        !Map.referencesIn({Word, Word + 1}).empty())
      continue;
    if (!Runs.empty() && Runs.back().Where.Offset + Runs.back().Size == At)
      Runs.back().Size += PointerSize;
    else
      Runs.push_back({StridedOffset::of(int64_t(At)), PointerSize});
  }
  if (Runs.size() > MostRuns)
    Runs = {{StridedOffset::anywhere(), 1}};
  for (PointsTo::Access Run : Runs)
    Sets.hold(Sets.initialContents(O, Run), PointsTo::Anything);
}

Holder Solver::pointerToNewObject() {
  Holder N = Sets.addNodes(1);
  Sets.hold(N, Sets.addObject(PointsTo::Kind::Variable));
  return N;
}

void Solver::holdTag(Holder In, Address Of) {
  if (!Traced || !Of.At)
    return;
  Extent Memory = dataAt(Of).value_or(
      Extent{Of.In->File->facts().extentAround(Of.At), Of.In});
  if (!Memory.End)
    return;
  Object &Tag = Tags[{Of.In, Memory.Begin}];
  if (!Tag)
    Tagged[Tag = Sets.addObject(PointsTo::Kind::Tag)] = Memory;
  Sets.hold(In, Tag);
}

/// What is neither a function nor data may be the start of a section, or a
/// table among the code.
Holder Solver::addressOf(Address Symbol) {
  if (Holder Known = Addresses.lookup(Symbol.key()))
    return Known;
  if (std::optional<Import> Named = Import::at(Symbol.At)) {
    Holder N = Addresses[Symbol.key()] = Sets.addNodes(1);
    for (Address Defined : Graph.meaningsOf(*Symbol.In, Symbol.At))
      if (Named->Addend)
        Sets.move(addressOf(Defined), StridedOffset::of(Named->Addend), N);
      else
        Sets.copy(addressOf(Defined), N);
    return N;
  }
  const Node *F = Graph.find(*Symbol.In, Symbol.At);
  std::optional<Extent> Chunk = dataAt(Symbol);
  if (!F && !Chunk && !Traced)
    return PoolNode;
  Holder N = Addresses[Symbol.key()] = Sets.addNodes(1);
  if (F && F == PrivateHandler)
    return N;
  if (F)
    Sets.hold(N, objectOf(*F));
  else if (Chunk)
    Sets.hold(N, objectOf(*Chunk),
              StridedOffset::of(int64_t(Symbol.At - Chunk->Begin)));
  else
    Sets.copy(PoolNode, N);
  holdTag(N, Symbol);
  return N;
}

/// Null for one that is not live.
SmallVector<const Node *, 1> Solver::functionsAt(Address Symbol) const {
  SmallVector<const Node *, 1> Found;
  for (Address Defined : Graph.meaningsOf(*Symbol.In, Symbol.At))
    Found.push_back(Graph.find(*Defined.In, Defined.At));
  return Found;
}

Holder Solver::argumentOf(Address Callee, uint8_t Slot) {
  SmallVector<const Node *, 1> All = functionsAt(Callee);
  if (All.size() == 1)
    return nodeOf(All[0], Passed + Slot);
  Holder Given = Sets.addNodes(1);
  for (const Node *F : All)
    Sets.copy(Given, nodeOf(F, Passed + Slot));
  return Given;
}

Holder Solver::resultOf(Scope &S, uint64_t Callee) {
  auto Of = [&](const Node *F) {
    if (!Allocators.contains(F))
      return nodeOf(F, Returned);
    return S.Allocated ? S.Allocated : S.Allocated = pointerToNewObject();
  };
  SmallVector<const Node *, 1> All = functionsAt({S.In.In, Callee});
  if (All.size() == 1)
    return Of(All[0]);
  Holder Result = Sets.addNodes(1);
  for (const Node *F : All)
    Sets.copy(Of(F), Result);
  return Result;
}

Holder Solver::fieldNode(Place Field) {
  Holder &Known = Fields[Field.Number];
  return Known ? Known : Known = Sets.addNodes(1);
}

Holder Solver::resolve(Scope &S, const Place &P) {
  switch (P.What) {
  case Place::Pool:
    return PoolNode;
  case Place::Address:
    return addressOf({S.In.In, P.Symbol});
  case Place::Local:
  case Place::Temporary: {
    Holder &Known =
        S.Numbered[uint64_t(P.Number) << 1 | (P.What == Place::Local)];
    if (!Known)
      Known = P.What == Place::Local ? pointerToNewObject() : Sets.addNodes(1);
    return Known;
  }
  case Place::Field:
    return fieldNode(P);
  case Place::Parameter:
    return nodeOf(&S.In, Received + P.Slot);
  case Place::Return:
    return nodeOf(&S.In, Returned);
  case Place::Argument:
    return argumentOf({S.In.In, P.Symbol}, P.Slot);
  case Place::Result:
    return resultOf(S, P.Symbol);
  case Place::Callee:
    return nodeOf(&S.In, Called);
  case Place::IndirectArgument:
    return nodeOf(&S.In, IndirectlyPassed + P.Slot);
  case Place::IndirectResult:
    return nodeOf(&S.In, IndirectlyReturned);
  }
  llvm_unreachable("the decoder checks the kind");
}

void Solver::bind(const Node *Caller, const Node *Callee) {
  for (unsigned Slot = 0; Slot < Slots; ++Slot)
    Sets.copy(nodeOf(Caller, IndirectlyPassed + Slot),
              nodeOf(Callee, Passed + Slot));
  Sets.copy(nodeOf(Callee, Returned), nodeOf(Caller, IndirectlyReturned));
}

void Solver::addKernel() {
  constexpr PointsTo::Access FromThereOn = {{0, 1, /*OnlyUp=*/true}, 1};
  auto NumbersOf = [&](StringRef Names) {
    DenseSet<uint32_t> Numbers;
    for (StringRef Name : split(Names, ' '))
      if (std::optional<uint32_t> Number =
              syscallNumber(Graph.program().File->image().arch(), Name))
        Numbers.insert(*Number);
    return Numbers;
  };
  DenseSet<uint32_t> Harmless = NumbersOf(kernel::UseNumbers),
                     Carrying = NumbersOf(kernel::CarryBytes);
  for (uint32_t Number = 0; Number < marked::SyscallNumbers; ++Number) {
    Holder Given = fieldNode(marked::syscall(Number));
    if (Harmless.contains(Number)) {
      Sets.write(Given);
    } else if (Carrying.contains(Number)) {
      Sets.load(Given, FromThereOn, PoolNode);
      Sets.store(PoolNode, Given, FromThereOn);
    } else {
      Sets.copy(Given, PoolNode);
    }
  }
}

void Solver::addParameters(const Node &F) {
  bool TakesMemoryBack = !Allocators.empty() && F.is(musl::TakesMemoryBack);
  if (TakesMemoryBack)
    Sets.copy(nodeOf(&F, Passed), nodeOf(&F, Returned));
  for (unsigned Slot = 0; Slot < Slots; ++Slot) {
    Holder Given = TakesMemoryBack ? PoolNode : nodeOf(&F, Passed + Slot);
    Sets.copy(Given, nodeOf(&F, Received + Slot));
    Sets.copy(Given, nodeOf(&F, Received + Place::AnySlot));
    Sets.copy(nodeOf(&F, Passed + Place::AnySlot), nodeOf(&F, Received + Slot));
  }
}

void Solver::addFlows(const Node &F, ArrayRef<Flow> Flows) {
  Scope S{F};
  for (const Flow &Step : Flows) {
    if (Step.What == Flow::Round && !Traced)
      continue;
    Holder From = resolve(S, Step.From), To = resolve(S, Step.To);
    if (Traced && Step.To.What == Place::Argument)
      for (auto [Index, Wanted] : enumerate(*Traced))
        if (Wanted.Caller == &F && Wanted.Callee &&
            is_contained(functionsAt({F.In, Step.To.Symbol}), Wanted.Callee) &&
            Wanted.Slot == Step.To.Slot)
          Sets.round(From, TracedNodes + Index);
    switch (Step.What) {
    case Flow::Copy:
      Sets.copy(From, To);
      break;
    case Flow::Move:
      Sets.move(From, Step.Shift, To);
      break;
    case Flow::Load:
      Sets.load(From, {Step.Shift, Step.Size}, To);
      break;
    case Flow::Store:
      Sets.store(From, To, {Step.Shift, Step.Size});
      break;
    case Flow::Round:
      Sets.round(From, To);
      break;
    case Flow::Write:
      Sets.write(From);
      break;
    }
  }
}

void Solver::addFunction(const Node &F) {
  Holder Target = nodeOf(&F, Called);
  Sets.watch(Target);
  Callers[Target] = &F;
  addParameters(F);
  if (!F.Body->Compiled)
    return addFlows(F, musl::flowsOfClone());

  const CodeMap &Map = F.module().facts();
  bool WalksArray = !Graph.loader() && F.is(musl::CallsEachOfAnArray);
  DenseSet<uint64_t> Named;
  for (const FunctionFacts *Record : F.Body->Compiled->Records) {
    if (!WalksArray)
      addFlows(F, Record->Flows);
    for (const Flow &Step : Record->Flows) {
      for (const Place &End : {Step.From, Step.To}) {
        if (End.What != Place::Address || Step.What == Flow::Round)
          continue;
        if (std::optional<Import> Symbol = Import::at(End.Symbol))
          Named.insert(Symbol->extent().Begin);
        else if (std::optional<Extent> Chunk = dataAt({F.In, End.Symbol}))
          Named.insert(Chunk->Begin);
      }
    }
  }

  for (const Layout::Reference &R :
       Map.referencesIn(F.Body->Compiled->Extent)) {
    if (Map.isCode(R.Extent.Begin) ||
        (!WalksArray && Named.contains(R.Extent.Begin)))
      continue;
    if (WalksArray)
      Sets.load(addressOf({F.In, R.Extent.Begin}),
                {StridedOffset::anywhere(), 1}, Target);
    else if (!Import::at(R.Target))
      leak({R.Extent, F.In});
    else
      for (Address Defined : Graph.meaningsOf(*F.In, R.Target))
        if (std::optional<Extent> Chunk = dataAt(Defined))
          leak(*Chunk);
  }
}

/// What some data holds from the start.
Holder Solver::initialCell(Address Place) {
  std::optional<Extent> Chunk = dataAt(Place);
  return Chunk ? Sets.initialContents(
                     objectOf(*Chunk),
                     {StridedOffset::of(int64_t(Place.At - Chunk->Begin)),
                      PointerSize})
               : PoolNode;
}

void Solver::addPointerToData(const Loaded &In, const Layout::Reference &R) {
  Holder Cell = initialCell({&In, R.Place});
  if (Import::at(R.Target)) {
    // A function's address comes by its edge.
    if (any_of(Graph.meaningsOf(In, R.Target), [](Address Defined) {
          return !Defined.In->File->facts().startsFunction(Defined.At);
        }))
      Sets.copy(addressOf({&In, R.Target}), Cell);
    return;
  }
  holdTag(Cell, {&In, R.Target});
  std::optional<Extent> Chunk = dataAt({&In, R.Extent.Begin});
  if (Chunk && *Chunk == R.Extent)
    return Sets.hold(Cell, objectOf(*Chunk),
                     StridedOffset::of(int64_t(R.Target - Chunk->Begin)));
  Sets.hold(Cell, PointsTo::Anything);
  leak({R.Extent, &In});
}

void Solver::addPointerToCode(Address Where, const Node &To) {
  const CodeMap &Map = Where.In->File->facts();
  ArrayRef<Layout::Reference> Own = Map.referencesIn({Where.At, Where.At + 1});
  if (!Own.empty() && Own[0].What == Layout::Reference::Direct) {
    for (const Place &Field : fieldsOfSlot(Graph, Where))
      Sets.hold(fieldNode(Field), objectOf(To));
    if (Map.isInVtable(Where.At))
      return;
  }
  std::optional<Place> Field = To.In == Where.In
                                   ? musl::fieldOfStreamMethod(Map, *To.Body)
                                   : std::nullopt;
  Holder Cell = Field ? fieldNode(*Field) : initialCell(Where);
  holdTag(Cell, {To.In, To.entry()});
  Sets.hold(Cell, objectOf(To));
}

/// The last of the arrays has the destructors.
void Solver::addInitializers(const Loaded &In) {
  for (const Range &Array : In.object().InitializerArrays)
    if (Array.Begin != Array.End)
      Sets.load(addressOf({&In, Array.Begin}), {StridedOffset::anywhere(), 1},
                fieldNode(&Array == &In.object().InitializerArrays.back()
                              ? musl::destructorField()
                              : musl::constructorField()));
}

void Solver::addEdge(const Edge &E) {
  const Node &From = Graph[E.From.Node], &To = Graph[E.To];
  // Nothing holds the address of an entry point but the kernel and the loader.
  if (!Graph.covers(To.In) || E.IsInside ||
      (From.What == Node::File && To.Body &&
       E.At == To.module().image().entry()))
    return;
  bool IsLost = E.What == Edge::Invoked || !To.module().hasFacts();
  if (!To.Body) {
    if (IsLost)
      leak({{To.Data.Address, To.Data.Address + To.Data.Size}, To.In});
  } else if (E.What == Edge::Call) {
    if (!From.Body || !From.Body->hasFactsAt(E.From.At))
      bind(nullptr, &To);
  } else if (IsLost) {
    Sets.hold(PoolNode, objectOf(To));
  } else if (From.What == Node::File) {
    for (Place Field : {musl::constructorField(), musl::destructorField()})
      Sets.hold(fieldNode(Field), objectOf(To));
  } else if (!From.Body && &To != PrivateHandler) {
    addPointerToCode({From.In, E.From.At}, To);
  }
}

void Solver::leak(Extent Data) {
  if (Leaked.insert({{Data.In, Data.Begin}, Data.End}).second)
    for (Range Chunk : Data.In->File->facts().chunksIn(Data))
      Sets.hold(PoolNode, objectOf({Chunk, Data.In}));
}

/// Data may be filled with code, and that may call the pool.
Callees Solver::heldBy(Holder N) const {
  Callees Result;
  for (Object Held : Sets.objectsAt(N)) {
    if (const Node *F = functionOf(Held))
      Result.Named.push_back(F);
    else
      Result.IncludesPool = true;
  }
  return Result;
}

Callees Solver::handlers() const {
  Callees Result = heldBy(HandlersNode);
  if (PrivateHandler)
    Result.Named.push_back(PrivateHandler);
  return Result;
}

std::vector<Extent> Solver::variablesInRelro() const {
  std::vector<Extent> Found;
  for (auto [Start, O] : Chunks)
    if (Extent Chunk = {Start.first->File->facts().chunksIn(
                            {Start.second, Start.second + 1})[0],
                        Start.first};
        Sets.kindOf(O) == PointsTo::Kind::Variable &&
        (Sets.isStoredTo(O) || Sets.hasEscaped(O)) &&
        !Chunk.In->File->image()
             .constant(Chunk.Begin, Chunk.End - Chunk.Begin)
             .empty())
      Found.push_back(Chunk);
  return Found;
}

void Solver::addTagsAt(Holder N, std::vector<Extent> &Out) const {
  for (Object Held : Sets.objectsAt(N))
    if (Tagged.contains(Held))
      Out.push_back(Tagged.lookup(Held));
}

OwnMemory Solver::ownMemory() const {
  OwnMemory Found;
  for (size_t Index = 0; Traced && Index < Traced->size(); ++Index)
    addTagsAt(TracedNodes + Index, Found.Passed.emplace_back());
  for (const Node &F : Graph.routines())
    if (hasFlows(F))
      addTagsAt(nodeOf(&F, Called), Found.Called);
  for (auto [Tag, Memory] : Tagged)
    if (Sets.isStoredTo(Tag))
      Found.StoredTo.push_back(Memory);
  return Found;
}

} // namespace

const Node *findBroadcastHandler(const CallGraph &Graph) {
  auto IsBroadcaster = [&](uint32_t Edge) {
    const Node &From = Graph[Graph.edge(Edge).From.Node];
    return From.is(musl::Broadcasts);
  };
  // The compiler may put its address into the initializer of a local struct.
  auto IsOwn = [&](uint32_t Edge) {
    const Node &From = Graph[Graph.edge(Edge).From.Node];
    return IsBroadcaster(Edge) || (!From.Body && !From.Incoming.empty() &&
                                   all_of(From.Incoming, IsBroadcaster));
  };
  for (const Node &F : Graph.routines())
    if (F.is(musl::AnswersBroadcast) && all_of(F.Incoming, IsOwn))
      return &F;
  return nullptr;
}

OwnMemory traceOwnMemory(const CallGraph &Graph,
                         ArrayRef<CallArgument> Arguments) {
  return Solver(Graph, Handlers::KeptByLibc, Methods::InVtables, Arguments)
      .ownMemory();
}

CallTargets::CallTargets(const CallGraph &Graph, Handlers Rule, Methods Virtual)
    : Graph(Graph), Indirect(Graph.nodes().size()) {
  Solver Solution(Graph, Rule, Virtual);
  Pool = Solution.pool().Named;
  DenseSet<const Node *> InPool(Pool.begin(), Pool.end());
  auto OncePerFunction = [&](Callees Some) {
    if (Some.IncludesPool)
      erase_if(Some.Named, [&](auto *F) { return InPool.contains(F); });
    return Some;
  };
  SignalHandlers = OncePerFunction(Solution.handlers());
  ResumedAt = Solution.resumedAt();
  VariablesInRelro = Solution.variablesInRelro();
  for (const Node &F : Graph.routines()) {
    Indirect[F.Id] = OncePerFunction(Solution.calledBy(F));
    F.IndirectCallers.emplace();
  }
  for (const Node &F : Graph.routines())
    for (const Block &B : F.blocks())
      if (B.mayCall() && !Graph.calleeAt(F, B))
        for (const Node *Callee : of(F, B).Named)
          Callee->IndirectCallers->push_back({F.Id, B.Last});
  for (const Node *F : withUnknownCallers())
    F->IndirectCallers.reset();
}

} // namespace sysweir
