// SPDX-License-Identifier: MIT
//
// Follows the addresses of functions along the flows that the compiler
// recorded, to a fixed point. Types play no part, so casts change nothing.
//
// Every place holds a set of functions, and a mark for "anything in the pool".
// Whatever cannot be followed goes into the pool, and whatever comes from there
// bears the mark: memory that is not a known variable, and all that code
// without facts is given, returns or refers to.

#include "Pointers.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SparseBitVector.h"

using namespace llvm;

namespace sysweir {
namespace {

using Node = uint32_t;
constexpr Node PoolNode = 0;
/// In a set, a function is its index plus one.
constexpr unsigned PoolMark = 0;

/// The nodes of a function with facts, from its first. A call writes the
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

class Solver {
public:
  Solver(const CodeMap &Map, const LiftedProgram &Program);

  /// What \p F's indirect calls reach, or without \p F what is in the pool.
  Callees reached(const Function *F) const;

private:
  struct Holder {
    SparseBitVector<> Held, Fresh;
    SmallVector<Node, 2> FlowsTo;
    bool IsConstant = false;
  };

  Node nodeOf(const Function *F, unsigned Which) const {
    return F && F->Compiled ? 1 + F->Index * NodesPerFunction + Which
                            : PoolNode;
  }
  Node resolve(const Function &In, const Place &P);
  void add(Node To, const SparseBitVector<> &Elements);
  void add(Node To, unsigned Element);
  void connect(Node From, Node To);
  /// Lets \p Caller, or with null the pool, call \p Callee; likewise for null.
  void bind(const Function *Caller, const Function *Callee);
  void addFlows(const Function &F);
  void addData();
  void propagate();

  const CodeMap &Map;
  const LiftedProgram &Program;
  std::deque<Holder> Nodes;
  DenseMap<uint64_t, Node> Variables;
  DenseSet<std::pair<Node, Node>> Edges;
  std::deque<Node> Work;
};

Solver::Solver(const CodeMap &Map, const LiftedProgram &Program)
    : Map(Map), Program(Program),
      Nodes(1 + Program.Functions.size() * NodesPerFunction) {
  for (const Function &F : Program.Functions)
    if (F.Compiled)
      addFlows(F);
  addData();
  for (const Function *F : Program.Leaked)
    add(PoolNode, F->Index + 1);
  for (const Function *F : Program.CalledWithoutFacts)
    bind(nullptr, F);
  propagate();
}

Node Solver::resolve(const Function &In, const Place &P) {
  switch (P.What) {
  case Place::Pool:
  case Place::Address:
    return PoolNode;
  case Place::Variable: {
    ArrayRef<Range> Chunk = Map.chunksIn({P.Symbol, P.Symbol + 1});
    if (!P.Symbol || Chunk.empty() || Map.isCode(P.Symbol))
      return PoolNode;
    auto [Known, IsNew] = Variables.try_emplace(Chunk[0].Begin, Nodes.size());
    if (IsNew)
      Nodes.emplace_back().IsConstant =
          !Map.image()
               .constant(Chunk[0].Begin, Chunk[0].End - Chunk[0].Begin)
               .empty();
    return Known->second;
  }
  case Place::Parameter:
    return nodeOf(&In, Received + P.Slot);
  case Place::Return:
    return nodeOf(&In, Returned);
  case Place::Argument:
    return nodeOf(Program.ByEntry.lookup(P.Symbol), Passed + P.Slot);
  case Place::Result:
    return nodeOf(Program.ByEntry.lookup(P.Symbol), Returned);
  case Place::Callee:
    return nodeOf(&In, Called);
  case Place::IndirectArgument:
    return nodeOf(&In, IndirectlyPassed + P.Slot);
  case Place::IndirectResult:
    return nodeOf(&In, IndirectlyReturned);
  }
  llvm_unreachable("the decoder checks the kind");
}

void Solver::add(Node To, const SparseBitVector<> &Elements) {
  Holder &H = Nodes[To];
  if (H.Held.contains(Elements))
    return;
  if (H.Fresh.empty())
    Work.push_back(To);
  SparseBitVector<> New;
  New.intersectWithComplement(Elements, H.Held);
  H.Fresh |= New;
  H.Held |= New;
}

void Solver::add(Node To, unsigned Element) {
  SparseBitVector<> One;
  One.set(Element);
  add(To, One);
}

void Solver::connect(Node From, Node To) {
  if (From == To || Nodes[To].IsConstant)
    return;
  if (From == PoolNode)
    return add(To, PoolMark);
  if (Edges.insert({From, To}).second) {
    Nodes[From].FlowsTo.push_back(To);
    add(To, Nodes[From].Held);
  }
}

void Solver::bind(const Function *Caller, const Function *Callee) {
  for (unsigned Slot = 0; Slot < Slots; ++Slot)
    connect(nodeOf(Caller, IndirectlyPassed + Slot),
            nodeOf(Callee, Passed + Slot));
  connect(nodeOf(Callee, Returned), nodeOf(Caller, IndirectlyReturned));
}

void Solver::addFlows(const Function &F) {
  for (unsigned Slot = 0; Slot < Slots; ++Slot) {
    connect(nodeOf(&F, Passed + Slot), nodeOf(&F, Received + Slot));
    connect(nodeOf(&F, Passed + Slot), nodeOf(&F, Received + Place::AnySlot));
    connect(nodeOf(&F, Passed + Place::AnySlot), nodeOf(&F, Received + Slot));
  }
  for (const FunctionFacts *Record : F.Compiled->Records) {
    for (const FunctionFacts::Flow &Flow : Record->Flows) {
      Node To = resolve(F, Flow.To);
      if (Flow.From.What != Place::Address)
        connect(resolve(F, Flow.From), To);
      else if (const Function *Taken = Program.ByEntry.lookup(Flow.From.Symbol))
        add(To, Taken->Index + 1);
      // Perhaps the start of a section, or a buffer for generated code.
      else
        add(To, PoolMark);
    }
  }
}

void Solver::addData() {
  for (auto [Place, Held] : Program.InitialPointers) {
    ArrayRef<Range> Chunk = Map.chunksIn({Place, Place + 1});
    add(Chunk.empty() ? PoolNode : Variables.lookup(Chunk[0].Begin),
        Held ? Held->Index + 1 : PoolMark);
  }
  DenseSet<std::pair<uint64_t, uint64_t>> Seen;
  for (Range Leaked : Program.LeakedData) {
    if (!Seen.insert({Leaked.Begin, Leaked.End}).second)
      continue;
    for (Range Chunk : Map.chunksIn(Leaked)) {
      connect(Variables.lookup(Chunk.Begin), PoolNode);
      connect(PoolNode, Variables.lookup(Chunk.Begin));
    }
  }
}

void Solver::propagate() {
  while (!Work.empty()) {
    Node N = Work.front();
    Work.pop_front();
    SparseBitVector<> Fresh = std::exchange(Nodes[N].Fresh, {});
    for (size_t I = 0; I < Nodes[N].FlowsTo.size(); ++I)
      add(Nodes[N].FlowsTo[I], Fresh);

    size_t Owner = (N - 1) / NodesPerFunction;
    bool IsCalled = N != PoolNode && Owner < Program.Functions.size() &&
                    (N - 1) % NodesPerFunction == Called;
    if (N == PoolNode || IsCalled)
      for (unsigned Element : Fresh)
        bind(IsCalled ? &Program.Functions[Owner] : nullptr,
             Element == PoolMark ? nullptr : &Program.Functions[Element - 1]);
  }
}

Callees Solver::reached(const Function *F) const {
  const SparseBitVector<> &Held = Nodes[nodeOf(F, Called)].Held;
  Callees Result;
  Result.IncludesPool = F && Held.test(PoolMark);
  for (unsigned Element : Held)
    if (Element != PoolMark &&
        !(Result.IncludesPool && Nodes[PoolNode].Held.test(Element)))
      Result.Named.push_back(&Program.Functions[Element - 1]);
  return Result;
}

} // namespace

CallTargets::CallTargets(const CodeMap &Map, const LiftedProgram &Program) {
  Solver Solution(Map, Program);
  Pool = Solution.reached(nullptr).Named;
  for (const Function &F : Program.Functions)
    Indirect.push_back(F.Compiled ? Solution.reached(&F) : Callees());
}

Callees CallTargets::of(const Function &Caller, const Block &Call) const {
  if (Call.Callee)
    return {{Call.Callee}};
  Callees Result = Indirect[Caller.Index];
  Result.IncludesPool |= Call.CallsAnything;
  return Result;
}

std::vector<const Function *> CallTargets::all() const {
  SetVector<const Function *, std::vector<const Function *>> All(Pool.begin(),
                                                                 Pool.end());
  for (const Callees &Some : Indirect)
    All.insert(Some.Named.begin(), Some.Named.end());
  return All.takeVector();
}

} // namespace sysweir
