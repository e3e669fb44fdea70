// SPDX-License-Identifier: MIT
//
// Follows a pointer to a function forward, and with it the address of the table
// that holds it: through registers, stack slots, arguments and results.
// Whatever is computed or loaded from either counts as the same. If that is
// stored elsewhere, or gets to an unknown function, the pointer escapes.

#include "solve/pointers/CallTargets.h"
#include "solve/reachability/StockGraph.h"

using namespace llvm;

namespace sysweir {
namespace {

class Tracer {
public:
  explicit Tracer(const CallGraph &Graph) : Graph(Graph) {}
  std::optional<std::vector<Location>> run(const Edge &Taken);

private:
  /// How it gets into a routine.
  struct Seeds {
    uint64_t Registers = 0;
    /// Those that make it, and calls that may return it.
    std::set<uint64_t> Instructions, Results;
  };

  /// The slots that may hold it, and whether the routine reads each back.
  using Frame = std::map<int64_t, bool>;

  void enter(NodeId Id, uint64_t Registers);
  void seedFromData(const Node &Holder, uint64_t Place);
  void returnFrom(NodeId Id);
  void trace(NodeId Id);
  uint64_t execute(NodeId Id, uint32_t Block, uint64_t Held, Frame &Slots);
  uint64_t writtenBy(NodeId Callee) const;
  uint64_t leave(NodeId Id, const Block &B, uint64_t Held);

  const CallGraph &Graph;
  std::map<NodeId, Seeds> Entered;
  SetVector<NodeId> Work;
  /// The functions of the table, any of which a call through it may be to.
  std::set<NodeId> Members;
  std::set<std::pair<NodeId, uint64_t>> Calls;
  bool Escapes = false;
};

void Tracer::enter(NodeId Id, uint64_t Registers) {
  if (Registers & ~Entered[Id].Registers) {
    Entered[Id].Registers |= Registers;
    Work.insert(Id);
  }
}

void Tracer::seedFromData(const Node &Holder, uint64_t Place) {
  const Loaded &In = *Holder.In;
  const ElfObject &Object = In.object();
  // Without a symbol, the table may start anywhere before in its section.
  Range Table = {Object.sectionAround(Place).Begin, Place + 8};
  for (const NamedRange &V :
       In.File->symbolMap().variablesIn({Place, Place + 1}))
    Table = {V.Address, V.Address + V.Size};
  Escapes = Escapes ||
            any_of(Object.Pointers,
                   [&](const Pointer &P) {
                     return !P.Symbol && Table.contains(P.Target) &&
                            P.Target != P.Place;
                   }) ||
            any_of(Object.Symbols, [&](const DynamicSymbol &S) {
              return S.IsDefined && Place - S.Address < S.Size;
            });
  if (Escapes)
    return;
  // Without a symbol, it ends with the last of the pointers that follow.
  Range Whole = Table;
  while (Holder.What != Node::Variable &&
         !Object.pointersIn({Whole.End, Whole.End + 8}).empty())
    Whole.End += 8;
  for (uint32_t Index : Holder.Outgoing)
    if (const Edge &E = Graph.edge(Index);
        Whole.contains(E.From.At) && Graph[E.To].Body)
      Members.insert(E.To);
  if (Object.image().arch() == Arch::AArch64)
    Table = {
        std::max(Object.sectionAround(Place).Begin, Table.Begin - AboveAnchor),
        Table.End + BelowAnchor};

  for (auto [Id, N] : enumerate(Graph.nodes())) {
    if (N.In != &In || !N.Body)
      continue;
    for (const Xref &L : N.Body->Xrefs) {
      bool IsEndOfSection = L.To > Place && In.File->symbolMap().isMarker(L.To);
      if (L.What == Xref::Address
              ? Table.contains(L.To) && !IsEndOfSection
              : L.What == Xref::Access && Place - L.To < L.Size) {
        Entered[Id].Instructions.insert(L.From);
        Work.insert(Id);
      }
    }
  }
}

/// \p Held has a bit for each register that may hold it.
uint64_t Tracer::execute(NodeId Id, uint32_t Block, uint64_t Held,
                         Frame &Slots) {
  Function &Lifted = Graph[Id].function();
  const Target &Machine = Graph[Id].In->File->machine();
  const std::set<uint64_t> &Makers = Entered[Id].Instructions;
  uint64_t Previous = 0;
  bool Makes = false;
  auto Has = [&](Operand O) {
    return O.Register == NoReg ? Makes : bool(Held & regBit(O.Register));
  };
  Held &= ~regBit(Outcome);
  Lifted.forEachStep(Block, [&](uint64_t At, const Operation &Step,
                                const MachineState &State) {
    Value A = State[Step.A];
    if (std::exchange(Previous, At) != At) {
      Makes = Makers.count(At);
      Escapes |= bool(Machine.hiddenInputs(At) & Held);
    }
    bool Result = Has(Step.A) || Has(Step.B);
    if (Step.To == NoReg) {
      bool Stores =
          Step.What <= Operation::Push && Has(Step.B) &&
          !(Makes && Step.B.Register == NoReg && isInt<16>(Step.B.Immediate));
      if (Stores && A.What == Value::Frame)
        Slots.try_emplace(A.Offset);
      Escapes |=
          Stores && (A.What != Value::Frame || !Lifted.hasPrivateFrame());
      return;
    }
    if (Step.What == Operation::Load && A.What == Value::Frame)
      Result = Slots.count(A.Offset) && (Slots[A.Offset] = true);
    else if (Step.What == Operation::Load && A.isOnStack())
      Result = !Slots.empty();
    else if (Step.What == Operation::Load)
      Result = Has(Step.A) && Step.Size == 8;
    else if (Step.What == Operation::Forget || Step.To == Flags ||
             Step.What == Operation::Decide)
      Result = false;
    Held = Result ? Held | regBit(Step.To) : Held & ~regBit(Step.To);
  });
  return Held & (regBit(StackedReturnAddress) - 1 | regBit(Outcome));
}

void Tracer::returnFrom(NodeId Id) {
  for (uint32_t Index : Graph[Id].Incoming) {
    const Edge &E = Graph.edge(Index);
    if (E.What != Edge::Call || E.IsInside)
      Escapes = true;
    else if (Entered[E.From.Node].Results.insert(E.From.At).second)
      Work.insert(E.From.Node);
  }
}

/// Some of the registers that it may change. gcc keeps values in the others,
/// whatever the ABI says, if it has seen the callee.
uint64_t Tracer::writtenBy(NodeId Callee) const {
  constexpr size_t MostRoutines = 16;
  SetVector<NodeId> Seen;
  Seen.insert(Callee);
  uint64_t Written = 0;
  for (size_t I = 0; I < std::min(Seen.size(), MostRoutines); ++I) {
    const Node &N = Graph[Seen[I]];
    Function &Lifted = Graph[Seen[I]].function();
    for (uint32_t Block = 0; Block < Lifted.blocks().size(); ++Block)
      Lifted.forEachStep(
          Block, [&](uint64_t, const Operation &Step, const MachineState &) {
            Written |= Step.To == NoReg ? 0 : regBit(Step.To);
          });
    for (uint32_t Index : N.Outgoing) {
      const Edge &E = Graph.edge(Index);
      if (E.What != Edge::Call || E.IsInside)
        continue;
      if (Graph[E.To].In != N.In)
        return UINT64_MAX;
      if (Graph[E.To].Body)
        Seen.insert(E.To);
    }
  }
  return Written;
}

uint64_t Tracer::leave(NodeId Id, const Block &B, uint64_t Held) {
  const CallingConvention &ABI = Graph[Id].function().convention();
  bool Receives = B.isCall() && Entered[Id].Results.count(B.Last);
  if (B.What == Block::Return ? Held & ABI.ResultRegisters
                              : Receives && B.What == Block::TailCall)
    returnFrom(Id);
  if (B.What == Block::Syscall)
    return Held & ~ABI.SyscallClobbers;
  if (!B.isCall() && !B.isUnreadJump())
    return Held;

  bool IsDirect = false;
  uint64_t Kept = ABI.CalleeSaved;
  for (uint32_t Index : Graph[Id].Outgoing) {
    const Edge &E = Graph.edge(Index);
    if (E.From.At != B.Last || !Graph[E.To].Body ||
        (E.What == Edge::Pointer && !E.IsInside))
      continue;
    IsDirect = true;
    if (B.What == Block::Call && Graph[E.To].In == Graph[Id].In &&
        (Held & ~Kept))
      Kept |= ~writtenBy(E.To) & ~regBit(Outcome);
    // A jump may lead to a cold part, which goes on with all the registers.
    uint64_t Given = Held & (B.What == Block::Call ? ABI.ArgumentRegisters
                                                   : ~regBit(Outcome));
    if (E.What == Edge::Call && !E.IsInside)
      enter(E.To, Given);
    else
      Escapes |= bool(Given);
  }
  if (Held & regBit(Outcome)) {
    Calls.emplace(Id, B.Last);
    for (NodeId Member : Members)
      enter(Member, Held & ABI.ArgumentRegisters);
  } else if (!IsDirect) {
    Escapes |= bool(Held & ABI.ArgumentRegisters);
  }
  return (Held & Kept) | (Receives ? ABI.ResultRegisters : 0);
}

void Tracer::trace(NodeId Id) {
  ArrayRef<Block> Blocks = Graph[Id].function().blocks();
  const Target &Machine = Graph[Id].In->File->machine();
  for (uint64_t At : Entered[Id].Instructions)
    Escapes |= Machine.movesUnseen(At);
  const Module &File = *Graph[Id].In->File;
  std::vector<LandingPad> Pads;
  if (const UnwindEntry *Unwind =
          File.symbolMap().unwindEntryAt(Graph[Id].Body->Entry))
    Pads = readLandingPads(File.object().image(), *Unwind);
  std::vector<uint64_t> Before(Blocks.size());
  Frame Slots;
  Before[0] = Entered[Id].Registers;
  for (bool Grew = true; std::exchange(Grew, false) && !Escapes;) {
    size_t SlotCount = Slots.size();
    // An unread jump may carry it to any label. An exception carries it to the
    // call's own pad, and a longjmp to a label that is no pad.
    uint64_t AfterJumps = 0, AfterCalls = 0;
    DenseMap<uint64_t, uint64_t> AtPads;
    for (const LandingPad &Pad : Pads)
      AtPads[Pad.Address] = 0;
    for (auto [Number, B] : enumerate(Blocks)) {
      uint64_t After = leave(Id, B, execute(Id, Number, Before[Number], Slots));
      if (B.What == Block::IndirectJump)
        AfterJumps |= After;
      if (B.What == Block::Call && After) {
        AfterCalls |= After;
        for (const LandingPad &Pad : Pads)
          if (Pad.Calls.contains(B.Last))
            AtPads[Pad.Address] |= After;
      }
      for (uint32_t Next : B.Successors)
        Grew |=
            std::exchange(Before[Next], Before[Next] | After) != Before[Next];
    }
    for (auto [B, Held] : zip_equal(Blocks, Before)) {
      auto Pad = AtPads.find(B.Code.Begin);
      uint64_t Arriving =
          B.IsLabel || (Graph[Id].function().JumpsAnywhere && B.hasCode() &&
                        &B != Blocks.data())
              ? AfterJumps | (Pad == AtPads.end() ? AfterCalls : Pad->second)
              : 0;
      Grew |= bool(Arriving & ~Held);
      Held |= Arriving;
    }
    Grew |= Slots.size() != SlotCount;
  }
  // What is not a spill is an argument.
  Escapes |= is_contained(make_second_range(Slots), false);
}

std::optional<std::vector<Location>> Tracer::run(const Edge &Taken) {
  constexpr size_t MostRoutines = 512;
  const Node &From = Graph[Taken.From.Node];
  if (From.Body) {
    Entered[Taken.From.Node].Instructions.insert(Taken.From.At);
    Work.insert(Taken.From.Node);
  } else {
    Escapes = From.In->File->isCode(Taken.From.At);
    seedFromData(From, Taken.From.At);
  }
  while (!Work.empty() && !Escapes && Entered.size() <= MostRoutines)
    trace(Work.pop_back_val());
  if (Escapes || !Work.empty())
    return std::nullopt;
  std::vector<Location> Result;
  Result.reserve(Calls.size());
  for (auto [Id, At] : Calls)
    Result.push_back({Id, At});
  return Result;
}

} // namespace

std::optional<std::vector<Location>> callsThrough(const CallGraph &Graph,
                                                  const Edge &Taken) {
  const Node &Callee = Graph[Taken.To];
  if (!Callee.module().hasFacts())
    return Tracer(Graph).run(Taken);
  if (!Callee.IndirectCallers)
    return std::nullopt;
  return std::vector(Callee.IndirectCallers->begin(),
                     Callee.IndirectCallers->end());
}

} // namespace sysweir
