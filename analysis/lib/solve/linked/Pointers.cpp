// SPDX-License-Identifier: MIT
//
// Joins the flows that the compiler recorded into one problem for PointsTo.
// Types play no part, so casts change nothing.
//
// An object is a function, a chunk of data, a stack object, or all that one
// function gets from malloc. All that code without facts is given, returns or
// refers to is in the pool.

#include "solve/linked/Pointers.h"
#include "runtime/Musl.h"
#include "solve/linked/PointsTo.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/BinaryFormat/ELF.h"

using namespace llvm;

namespace sysweir {
namespace {

using Flow = FunctionFacts::Flow;
using Node = PointsTo::Node;
using Object = PointsTo::Object;
constexpr Node PoolNode = PointsTo::Pool;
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

bool hasFlows(const CodeMap &Map, const Function &F) {
  return F.Compiled || musl::is(musl::Clone, Map, F.Entry);
}

class Solver {
public:
  /// With \p Traced, each address has a tag beside it.
  Solver(const CodeMap &Map, const LiftedProgram &Program, Handlers Rule,
         std::optional<ArrayRef<CallArgument>> Traced = std::nullopt);

  Callees calledBy(const Function &F) const {
    return hasFlows(Map, F) ? heldBy(nodeOf(&F, Called)) : Callees();
  }
  Callees pool() const { return heldBy(PoolNode); }
  Callees handlers() const { return heldBy(HandlersNode); }
  Callees resumedAt() { return heldBy(fieldNode(saved::pc())); }
  std::vector<Range> variablesInRelro() const;
  OwnMemory ownMemory() const;

private:
  /// What one function's places stand for.
  struct Scope {
    const Function &In;
    DenseMap<uint64_t, Node> Numbered{0};
    Node Allocated = PoolNode;
  };

  Node nodeOf(const Function *F, unsigned Which) const {
    return F && FirstNodes[F->Index] ? FirstNodes[F->Index] + Which : PoolNode;
  }
  /// Functions come first among the objects.
  static Object objectOf(const Function &F) { return F.Index + 1; }
  const Function *functionOf(Object O) const {
    return Sets.kindOf(O) == PointsTo::Kind::Code ? &Program.Functions[O - 1]
                                                  : nullptr;
  }
  std::optional<Range> dataAt(uint64_t Address) const;
  Object objectOf(Range Chunk);
  Node pointerToNewObject();
  void holdTag(Node In, uint64_t Address);
  void addTagsAt(Node N, std::vector<Range> &Out) const;
  Node addressOf(uint64_t Symbol);
  Node fieldNode(Place Field);
  Node resolve(Scope &S, const Place &P);
  Callees heldBy(Node N) const;

  /// Lets \p Caller, or with null the pool, call \p Callee; likewise for null.
  void bind(const Function *Caller, const Function *Callee);
  void addParameters(const Function &F);
  void addFlows(const Function &F, ArrayRef<Flow> Flows);
  void addFunction(const Function &F);
  void addNumbersIn(Range Chunk, Object O);
  void addInitialPointer(const LiftedProgram::InitialPointer &P);
  void leak(Range Data);

  const CodeMap &Map;
  const LiftedProgram &Program;
  PointsTo Sets;
  std::vector<Node> FirstNodes;
  DenseMap<Node, const Function *> Callers;
  DenseMap<uint64_t, Object> Chunks;
  DenseMap<uint64_t, Node> Addresses, Fields;
  DenseSet<std::pair<uint64_t, uint64_t>> Leaked;
  DenseSet<uint64_t> Allocators;
  Node HandlersNode = PoolNode;

  std::optional<ArrayRef<CallArgument>> Traced;
  /// The first of a node for each of them.
  Node TracedNodes = PoolNode;
  DenseMap<uint64_t, Object> Tags;
  MapVector<Object, Range> Tagged;
};

Solver::Solver(const CodeMap &Map, const LiftedProgram &Program, Handlers Rule,
               std::optional<ArrayRef<CallArgument>> Traced)
    : Map(Map), Program(Program), Traced(Traced) {
  for (const Function &F : Program.Functions) {
    Sets.addObject(PointsTo::Kind::Code);
    FirstNodes.push_back(hasFlows(Map, F) ? Sets.addNodes(NodesPerFunction)
                                          : PoolNode);
    if (musl::returnsFreshMemory(Map, F))
      Allocators.insert(F.Entry);
  }
  HandlersNode = fieldNode(musl::handlerField());
  Sets.watch(HandlersNode);
  if (Rule == Handlers::InThePool) {
    Sets.copy(HandlersNode, PoolNode);
    Sets.copy(PoolNode, HandlersNode);
  }
  for (Place Field : {saved::pc(), saved::step(), saved::stack(),
                      saved::other(), saved::jumpBuffer()})
    Sets.copy(fieldNode(Field), PoolNode);
  if (Traced)
    TracedNodes = Sets.addNodes(Traced->size());

  for (const Function &F : Program.Functions)
    if (hasFlows(Map, F))
      addFunction(F);
  for (const LiftedProgram::InitialPointer &P : Program.InitialPointers)
    addInitialPointer(P);
  for (Range Data : Program.LeakedData)
    leak(Data);
  for (const Function *F : Program.Leaked)
    Sets.hold(PoolNode, objectOf(*F));
  for (const Function *F : Program.CalledWithoutFacts)
    bind(nullptr, F);
  Sets.solve([&](Node At, Object Held) {
    if (Sets.kindOf(Held) != PointsTo::Kind::Tag)
      bind(Callers.lookup(At), functionOf(Held));
  });
}

std::optional<Range> Solver::dataAt(uint64_t Address) const {
  ArrayRef<Range> Chunk = Map.chunksIn({Address, Address + 1});
  if (!Address || Chunk.empty() || Map.isCode(Address))
    return std::nullopt;
  return Chunk[0];
}

Object Solver::objectOf(Range Chunk) {
  if (Object Known = Chunks.lookup(Chunk.Begin))
    return Known;
  // RELRO is writable at first, and in most static programs for good.
  bool IsConstant = !(Map.image().rightsAt(Chunk.Begin) & ELF::PF_W) &&
                    !Map.isMadeWritable(Chunk);
  Object New = Chunks[Chunk.Begin] = Sets.addObject(
      IsConstant ? PointsTo::Kind::Constant : PointsTo::Kind::Variable);
  addNumbersIn(Chunk, New);
  return New;
}

/// A number without a relocation may be a fixed address.
void Solver::addNumbersIn(Range Chunk, Object O) {
  constexpr size_t MostRuns = 256;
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

Node Solver::pointerToNewObject() {
  Node N = Sets.addNodes(1);
  Sets.hold(N, Sets.addObject(PointsTo::Kind::Variable));
  return N;
}

void Solver::holdTag(Node In, uint64_t Address) {
  if (!Traced || !Address)
    return;
  std::optional<Range> Extent = dataAt(Address);
  if (!Extent)
    for (Range Code : ArrayRef(Map.extentsAround(Address)).take_front(1).vec())
      Extent = Code;
  if (!Extent)
    return;
  Object &Tag = Tags[Extent->Begin];
  if (!Tag)
    Tagged[Tag = Sets.addObject(PointsTo::Kind::Tag)] = *Extent;
  Sets.hold(In, Tag);
}

/// What is neither may be the start of a section, or a table among the code.
Node Solver::addressOf(uint64_t Symbol) {
  const Function *F = Program.ByEntry.lookup(Symbol);
  std::optional<Range> Chunk = dataAt(Symbol);
  if (!F && !Chunk && !Traced)
    return PoolNode;
  if (Node Known = Addresses.lookup(Symbol))
    return Known;
  Node N = Addresses[Symbol] = Sets.addNodes(1);
  if (F)
    Sets.hold(N, objectOf(*F));
  else if (Chunk)
    Sets.hold(N, objectOf(*Chunk),
              StridedOffset::of(int64_t(Symbol - Chunk->Begin)));
  else
    Sets.copy(PoolNode, N);
  holdTag(N, Symbol);
  return N;
}

Node Solver::fieldNode(Place Field) {
  Node &Known = Fields[Field.Number];
  return Known ? Known : Known = Sets.addNodes(1);
}

Node Solver::resolve(Scope &S, const Place &P) {
  switch (P.What) {
  case Place::Pool:
    return PoolNode;
  case Place::Address:
    return addressOf(P.Symbol);
  case Place::Local:
  case Place::Temporary: {
    Node &Known =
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
    return nodeOf(Program.ByEntry.lookup(P.Symbol), Passed + P.Slot);
  case Place::Result:
    if (!Allocators.contains(P.Symbol))
      return nodeOf(Program.ByEntry.lookup(P.Symbol), Returned);
    return S.Allocated ? S.Allocated : S.Allocated = pointerToNewObject();
  case Place::Callee:
    return nodeOf(&S.In, Called);
  case Place::IndirectArgument:
    return nodeOf(&S.In, IndirectlyPassed + P.Slot);
  case Place::IndirectResult:
    return nodeOf(&S.In, IndirectlyReturned);
  }
  llvm_unreachable("the decoder checks the kind");
}

void Solver::bind(const Function *Caller, const Function *Callee) {
  for (unsigned Slot = 0; Slot < Slots; ++Slot)
    Sets.copy(nodeOf(Caller, IndirectlyPassed + Slot),
              nodeOf(Callee, Passed + Slot));
  Sets.copy(nodeOf(Callee, Returned), nodeOf(Caller, IndirectlyReturned));
}

void Solver::addParameters(const Function &F) {
  bool TakesMemoryBack =
      !Allocators.empty() && musl::is(musl::TakesMemoryBack, Map, F.Entry);
  if (TakesMemoryBack)
    Sets.copy(nodeOf(&F, Passed), nodeOf(&F, Returned));
  for (unsigned Slot = 0; Slot < Slots; ++Slot) {
    Node Given = TakesMemoryBack ? PoolNode : nodeOf(&F, Passed + Slot);
    Sets.copy(Given, nodeOf(&F, Received + Slot));
    Sets.copy(Given, nodeOf(&F, Received + Place::AnySlot));
    Sets.copy(nodeOf(&F, Passed + Place::AnySlot), nodeOf(&F, Received + Slot));
  }
}

void Solver::addFlows(const Function &F, ArrayRef<Flow> Flows) {
  Scope S{F};
  for (const Flow &Step : Flows) {
    if (Step.What == Flow::Round && !Traced)
      continue;
    Node From = resolve(S, Step.From), To = resolve(S, Step.To);
    if (Traced && Step.To.What == Place::Argument)
      for (auto [Index, Wanted] : enumerate(*Traced))
        if (Wanted.Caller == &F && Wanted.Callee &&
            Wanted.Callee->Entry == Step.To.Symbol &&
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

void Solver::addFunction(const Function &F) {
  Node Target = nodeOf(&F, Called);
  Sets.watch(Target);
  Callers[Target] = &F;
  addParameters(F);
  if (!F.Compiled)
    return addFlows(F, musl::flowsOfClone());

  bool WalksArray = musl::is(musl::CallsEachOfAnArray, Map, F.Entry);
  DenseSet<uint64_t> Named;
  for (const FunctionFacts *Record : F.Compiled->Records) {
    if (!WalksArray)
      addFlows(F, Record->Flows);
    for (const Flow &Step : Record->Flows)
      for (const Place &End : {Step.From, Step.To})
        if (End.What == Place::Address && Step.What != Flow::Round)
          if (std::optional<Range> Chunk = dataAt(End.Symbol))
            Named.insert(Chunk->Begin);
  }

  for (const Layout::Reference &R : Map.referencesIn(F.Compiled->Extent)) {
    if (Map.isCode(R.Extent.Begin))
      continue;
    if (WalksArray)
      Sets.load(addressOf(R.Extent.Begin), {StridedOffset::anywhere(), 1},
                Target);
    else if (!Named.contains(R.Extent.Begin))
      leak(R.Extent);
  }
}

void Solver::addInitialPointer(const LiftedProgram::InitialPointer &P) {
  Node Holder = PoolNode;
  if (std::optional<Place> Field =
          P.Code ? musl::fieldOfStreamMethod(Map, *P.Code) : std::nullopt)
    Holder = fieldNode(*Field);
  else if (std::optional<Range> Chunk = dataAt(P.Place))
    Holder = Sets.initialContents(
        objectOf(*Chunk),
        {StridedOffset::of(int64_t(P.Place - Chunk->Begin)), PointerSize});

  holdTag(Holder, P.Code ? P.Code->Entry : P.Data->Target);
  if (P.Code)
    return Sets.hold(Holder, objectOf(*P.Code));
  std::optional<Range> Chunk = dataAt(P.Data->Extent.Begin);
  if (Chunk && *Chunk == P.Data->Extent)
    return Sets.hold(Holder, objectOf(*Chunk),
                     StridedOffset::of(int64_t(P.Data->Target - Chunk->Begin)));
  Sets.hold(Holder, PointsTo::Anything);
  leak(P.Data->Extent);
}

void Solver::leak(Range Data) {
  if (Leaked.insert({Data.Begin, Data.End}).second)
    for (Range Chunk : Map.chunksIn(Data))
      Sets.hold(PoolNode, objectOf(Chunk));
}

/// Data may be filled with code, and that may call the pool.
Callees Solver::heldBy(Node N) const {
  Callees Result;
  for (Object Held : Sets.objectsAt(N)) {
    if (const Function *F = functionOf(Held))
      Result.Named.push_back(F);
    else
      Result.IncludesPool = true;
  }
  return Result;
}

std::vector<Range> Solver::variablesInRelro() const {
  std::vector<Range> Found;
  for (auto [Begin, O] : Chunks)
    if (Range Chunk = Map.chunksIn({Begin, Begin + 1})[0];
        Sets.kindOf(O) == PointsTo::Kind::Variable &&
        (Sets.isStoredTo(O) || Sets.hasEscaped(O)) &&
        !Map.image().constant(Begin, Chunk.End - Begin).empty())
      Found.push_back(Chunk);
  return Found;
}

void Solver::addTagsAt(Node N, std::vector<Range> &Out) const {
  for (Object Held : Sets.objectsAt(N))
    if (Tagged.contains(Held))
      Out.push_back(Tagged.lookup(Held));
}

OwnMemory Solver::ownMemory() const {
  OwnMemory Found;
  for (size_t Index = 0; Traced && Index < Traced->size(); ++Index)
    addTagsAt(TracedNodes + Index, Found.Passed.emplace_back());
  for (const Function &F : Program.Functions)
    if (hasFlows(Map, F))
      addTagsAt(nodeOf(&F, Called), Found.Called);
  for (auto [Tag, Extent] : Tagged)
    if (Sets.isStoredTo(Tag))
      Found.StoredTo.push_back(Extent);
  return Found;
}

} // namespace

OwnMemory traceOwnMemory(const CodeMap &Map, const LiftedProgram &Program,
                         ArrayRef<CallArgument> Arguments) {
  return Solver(Map, Program, Handlers::KeptByLibc, Arguments).ownMemory();
}

CallTargets::CallTargets(const CodeMap &Map, const LiftedProgram &Program,
                         Handlers Rule)
    : Map(Map) {
  Solver Solution(Map, Program, Rule);
  Pool = Solution.pool().Named;
  DenseSet<const Function *> InPool(Pool.begin(), Pool.end());
  auto OncePerFunction = [&](Callees Some) {
    if (Some.IncludesPool)
      erase_if(Some.Named, [&](auto *F) { return InPool.contains(F); });
    return Some;
  };
  SignalHandlers = OncePerFunction(Solution.handlers());
  ResumedAt = Solution.resumedAt();
  VariablesInRelro = Solution.variablesInRelro();
  for (const Function &F : Program.Functions)
    Indirect.push_back(OncePerFunction(Solution.calledBy(F)));
}

bool CallTargets::leavesProgram(const Function &Caller,
                                const Block &Call) const {
  return !Call.Callee && musl::is(musl::CallsVdso, Map, Caller.Entry);
}

Callees CallTargets::of(const Function &Caller, const Block &Call) const {
  if (Call.Callee)
    return {{Call.Callee}};
  if (leavesProgram(Caller, Call))
    return {};
  Callees Result = Indirect[Caller.Index];
  Result.IncludesPool |=
      Call.CallsAnything && !musl::is(musl::Clone, Map, Caller.Entry);
  return Result;
}

std::vector<const Function *> CallTargets::withUnknownCallers() const {
  std::vector<const Function *> All = Pool;
  append_range(All, SignalHandlers.Named);
  return All;
}

std::vector<const Function *> CallTargets::all() const {
  SetVector<const Function *, std::vector<const Function *>> All;
  for (const Function *F : withUnknownCallers())
    All.insert(F);
  for (const Callees &Some : Indirect)
    All.insert(Some.Named.begin(), Some.Named.end());
  return All.takeVector();
}

} // namespace sysweir
