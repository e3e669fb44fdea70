// SPDX-License-Identifier: MIT

#include "solve/reachability/LinkedGraph.h"
#include "target/CfiInstructions.h"
#include "llvm/Support/TimeProfiler.h"

using namespace llvm;

namespace sysweir {

using Reference = Layout::Reference;

LinkedGraph::LinkedGraph(const Process &All) : All(All) {
  TimeTraceScope Timed("Sysweir: lift");
  for (const Loaded &File : All.Files)
    load({}, File);
  for (Address Symbol : All.LookedUp)
    reachDefinition({}, Symbol, Edge::Invoked);
  for (size_t Count = 0; std::exchange(Count, Nodes.size()) != Nodes.size();) {
    settle();
    for (size_t Id = 0, End = Nodes.size(); Id < End; ++Id)
      if (Nodes[Id].Body && !Nodes[Id].Body->Compiled)
        adoptOrphans(Nodes[Id]);
  }
}

SmallVector<Address, 1> LinkedGraph::meaningsOf(const Loaded &In,
                                                uint64_t At) const {
  std::optional<Import> Named = Import::at(At);
  if (!Named)
    return {{&In, At}};
  auto Own = All.Bindings.find(&In);
  if (Own == All.Bindings.end() || Named->Symbol >= Own->second.size())
    return {};
  return Own->second[Named->Symbol];
}

bool LinkedGraph::isFollowed(Location From) const {
  const Node &N = Nodes[From.Node];
  return N.Body ? N.Body->hasFactsAt(From.At) : !N.module().isCode(From.At);
}

void LinkedGraph::reachCode(Location From, Address Entry, Edge::Kind What) {
  if (Entry.In->File->isCode(Entry.At))
    enter(From, *Entry.In, codeOf(*Entry.In).routineAt(Entry.At), Entry.At,
          What);
}

void LinkedGraph::reachDefinition(Location From, Address Symbol,
                                  Edge::Kind What) {
  const CodeMap &Map = Symbol.In->File->facts();
  if (Map.isCode(Symbol.At) && !Map.namesData(Symbol.At))
    return reachCode(From, Symbol, What);
  for (Range Chunk : Map.chunksIn({Symbol.At, Symbol.At + 1}))
    reachData(From, *Symbol.In, Chunk, What);
}

void LinkedGraph::refer(Location From, const Reference &R) {
  const Loaded &In = *Nodes[From.Node].In;
  const CodeMap &Map = In.File->facts();
  bool IsData = !Nodes[From.Node].Body;
  if (Import::at(R.Target)) {
    bool IsKnown = isFollowed(From) && R.What != Reference::Inexact;
    for (Address Symbol : meaningsOf(In, R.Target))
      reachDefinition(From, Symbol, IsKnown ? Edge::Pointer : Edge::Invoked);
  } else if (!Map.isCode(R.Extent.Begin)) {
    bool IsKnown =
        IsData || (isFollowed(From) && Map.chunksIn(R.Extent).size() == 1);
    reachData(From, In, R.Extent, IsKnown ? Edge::Pointer : Edge::Invoked);
  } else if (R.What == Reference::Inexact) {
    for (const Layout::Symbol &S : Map.symbolsIn(R.Extent))
      if (Map.startsFunction(S.Address) ||
          (S.What == Layout::Symbol::Label && !Map.sizedFunctionAt(S.Address)))
        reachCode(From, {&In, S.Address},
                  IsData && isFollowed(From) ? Edge::Pointer : Edge::Invoked);
  } else if (Map.isCode(R.Target)) {
    referToCode(From, {&In, R.Target});
  }
}

/// Assembly keeps them between its functions, under a mere label. As code one
/// goes astray, and has neither a system call nor a relocation.
static bool isTableOfConstants(LiftedModule &File, uint64_t Address) {
  const Routine &Body = File.routineAt(Address);
  return Body.GoesAstray && Body.Sites.empty() &&
         File.facts().referencesIn(Body.Extent).empty() &&
         !File.symbolMap().unwindEntryAt(Address);
}

void LinkedGraph::referToCode(Location From, Address Target) {
  auto [In, To] = Target;
  const CodeMap &Map = In->File->facts();
  Edge::Kind What = isFollowed(From) ? Edge::Pointer : Edge::Invoked;
  if (Map.startsFunction(To))
    return reachCode(From, Target, What);
  const CompiledCode *Compiled = Map.compiledAt(To);
  // A case may begin with inline assembly, or with a BTI that the facts skip.
  bool HasBti = cfi::isLandingPad(cfi::wordAt(Map.image(), To));
  if (Compiled && (Compiled->isJumpTarget(To) ||
                   (HasBti && Compiled->isJumpTarget(To + cfi::WordSize))))
    return;
  // It may be a function's address with a tag in its low bits.
  const Layout::Symbol *Sized = Map.sizedFunctionAt(To);
  if (Sized && Map.startsFunction(Sized->Address))
    reachCode(From, {In, Sized->Address}, What);
  if (Compiled && Compiled->covers(To))
    return;

  bool IsData = Map.namesData(To);
  if (!IsData && (Sized || !isTableOfConstants(codeOf(*In), To)))
    reachCode(From, Target, What);
  // It may be a table that the author put among the code. Its entries have
  // relocations, or else they can only lead to the same chunk.
  for (Range Chunk : Map.chunksIn({To, To + 1})) {
    reachData(From, *In, {To, Sized ? Sized->Address + Sized->Size : Chunk.End},
              Edge::Pointer);
    if (!Sized && (IsData || Map.symbolsIn({To, To + 1}).empty()))
      for (const Layout::Symbol &S : Map.symbolsIn(Chunk))
        if (S.What != Layout::Symbol::Object)
          reachCode(From, {In, S.Address}, Edge::Invoked);
  }
}

/// An orphan is an instruction that follows a jump, a return or a trap, and
/// that nothing has led to. Arithmetic on an address before it may.
void LinkedGraph::adoptOrphans(const Node &N) {
  if (none_of(N.Incoming, [&](uint32_t Index) {
        return Edges[Index].What != Edge::Call && Edges[Index].From.At;
      }))
    return;
  const CodeMap &Map = N.module().facts();
  uint64_t End = N.Body->Extent.End;
  if (const CompiledCode *Around = Map.compiledAt(N.entry()))
    End = Around->assemblyAt(N.entry()).value_or(FunctionFacts::Assembly()).End;
  bool IsCutOff = false;
  for (uint64_t At = N.entry(); At < End && !Map.namesData(At);) {
    Instruction I = N.module().machine().decode(At);
    if (!I.Size)
      return;
    if (IsCutOff && !I.IsPadding && Reached.insert({N.In, At}).second)
      reachCode({N.Id, Xref::Nowhere}, {N.In, At}, Edge::Invoked);
    IsCutOff = (IsCutOff && I.IsPadding) ||
               is_contained({Instruction::Jump, Instruction::IndirectJump,
                             Instruction::Return, Instruction::Trap},
                            I.What);
    At += I.Size;
  }
}

void LinkedGraph::expandFile(const Node &N) {
  const Loaded &In = *N.In;
  const ElfObject &Object = In.object();
  if (&In == &program() || &In == loader())
    reachCode({N.Id}, {&In, Object.image().entry()}, Edge::Invoked);
  if (!loader())
    return;
  for (uint64_t Function : Object.Initializers)
    reachCode({N.Id}, {&In, Function}, Edge::Pointer);
  for (Range Array : Object.InitializerArrays)
    reachData({N.Id}, In, Array, Edge::Pointer);
  // The loader copies these, and no flow says so.
  reachData({N.Id}, In, Object.section(".tdata"), Edge::Invoked);
  for (const Pointer &P : Object.Pointers) {
    if (P.What != Pointer::Copied)
      continue;
    reachDefinition({N.Id}, {&In, P.Place}, Edge::Invoked);
    for (Address Original : All.Originals.at(&In)[P.Symbol])
      reachDefinition({N.Id}, Original, Edge::Invoked);
  }
}

void LinkedGraph::expand(const Node &N) {
  if (N.What == Node::File)
    return expandFile(N);
  const Loaded &In = *N.In;
  const CodeMap &Map = In.File->facts();
  if (!N.Body) {
    for (const Reference &R :
         Map.referencesIn({N.Data.Address, N.Data.Address + N.Data.Size}))
      refer({N.Id, R.Place}, R);
    return;
  }

  for (unsigned Offset : N.Body->StartsInstruction.set_bits())
    if (!N.Body->hasFactsAt(N.Body->Extent.Begin + Offset))
      Reached.insert({&In, N.Body->Extent.Begin + Offset});
  for (const Xref &L : N.Body->Xrefs) {
    Location From = {N.Id, L.From};
    if (L.What == Xref::CallThroughSlot || L.What == Xref::JumpThroughSlot)
      for (Address Callee :
           meaningsOf(In, Import{In.object().slotAt(L.To)->Symbol}.address()))
        reachCode(From, Callee, Edge::Call);
    else if (L.isTransfer())
      reachCode(From, {&In, L.To}, Edge::Call);
    else if (L.What == Xref::Relocated)
      refer(From, Map.references()[L.To]);
    else if (L.What == Xref::Address)
      referToCode(From, {&In, L.To});
    else if (L.What == Xref::Unwind && !Map.isCode(L.To))
      for (Range Chunk : Map.chunksIn({L.To, L.To + 1}))
        reachData(From, In, Chunk, Edge::Invoked);
    else if (!N.Body->hasInstructionAt(L.To))
      reachCode(From, {&In, L.To}, Edge::Invoked);
  }
}

} // namespace sysweir
