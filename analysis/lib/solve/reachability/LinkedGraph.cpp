// SPDX-License-Identifier: MIT

#include "solve/reachability/LinkedGraph.h"
#include "target/CfiInstructions.h"
#include "llvm/Support/TimeProfiler.h"

using namespace llvm;

namespace sysweir {

using Reference = Layout::Reference;

LinkedGraph::LinkedGraph(const Loaded &In) : In(In), Map(In.File->facts()) {
  TimeTraceScope Timed("Sysweir: lift");
  load({}, In);
  for (size_t Count = 0; std::exchange(Count, Nodes.size()) != Nodes.size();) {
    settle();
    for (size_t Id = 0, End = Nodes.size(); Id < End; ++Id)
      if (Nodes[Id].Body && !Nodes[Id].Body->Compiled)
        adoptOrphans(Nodes[Id]);
  }
}

bool LinkedGraph::isFollowed(Location From) const {
  const Routine *Body = Nodes[From.Node].Body;
  return Body ? Body->hasFactsAt(From.At) : !Map.isCode(From.At);
}

void LinkedGraph::reachCode(Location From, uint64_t Entry, Edge::Kind What) {
  if (Map.isCode(Entry))
    enter(From, In, codeOf(In).routineAt(Entry), Entry, What);
}

void LinkedGraph::refer(Location From, const Reference &R) {
  bool IsData = !Nodes[From.Node].Body;
  if (!Map.isCode(R.Extent.Begin)) {
    bool IsKnown =
        IsData || (isFollowed(From) && Map.chunksIn(R.Extent).size() == 1);
    reachData(From, R.Extent, IsKnown ? Edge::Pointer : Edge::Invoked);
  } else if (R.What == Reference::Inexact) {
    for (const Layout::Symbol &S : Map.symbolsIn(R.Extent))
      if (Map.startsFunction(S.Address) ||
          (S.What == Layout::Symbol::Label && !Map.sizedFunctionAt(S.Address)))
        reachCode(From, S.Address,
                  IsData && isFollowed(From) ? Edge::Pointer : Edge::Invoked);
  } else if (Map.isCode(R.Target)) {
    referToCode(From, R.Target);
  }
}

void LinkedGraph::referToCode(Location From, uint64_t To) {
  Edge::Kind What = isFollowed(From) ? Edge::Pointer : Edge::Invoked;
  if (Map.startsFunction(To))
    return reachCode(From, To, What);
  const CompiledCode *Compiled = Map.compiledAt(To);
  // A case may begin with inline assembly, or with a BTI that the facts skip.
  bool HasBti = cfi::isLandingPad(cfi::wordAt(Map.image(), To));
  if (Compiled && (Compiled->isJumpTarget(To) ||
                   (HasBti && Compiled->isJumpTarget(To + cfi::WordSize))))
    return;
  // It may be a function's address with a tag in its low bits.
  const Layout::Symbol *Sized = Map.sizedFunctionAt(To);
  if (Sized && Map.startsFunction(Sized->Address))
    reachCode(From, Sized->Address, What);
  if (Compiled && Compiled->covers(To))
    return;

  bool IsData = Map.namesData(To);
  if (!IsData)
    reachCode(From, To, What);
  // It may be a table that the author put among the code. Its entries have
  // relocations, or else they can only lead to the same chunk.
  for (Range Chunk : Map.chunksIn({To, To + 1})) {
    reachData(From, {To, Sized ? Sized->Address + Sized->Size : Chunk.End},
              Edge::Pointer);
    if (!Sized && (IsData || Map.symbolsIn({To, To + 1}).empty()))
      for (const Layout::Symbol &S : Map.symbolsIn(Chunk))
        if (S.What != Layout::Symbol::Object)
          reachCode(From, S.Address, Edge::Invoked);
  }
}

/// An orphan is an instruction that follows a jump, a return or a trap, and
/// that nothing has led to. Arithmetic on an address before it may.
void LinkedGraph::adoptOrphans(const Node &N) {
  if (none_of(N.Incoming, [&](uint32_t Index) {
        return Edges[Index].What != Edge::Call && Edges[Index].From.At;
      }))
    return;
  uint64_t End = N.Body->Extent.End;
  if (const CompiledCode *Around = Map.compiledAt(N.entry()))
    End = Around->assemblyAt(N.entry()).value_or(FunctionFacts::Assembly()).End;
  bool IsCutOff = false;
  for (uint64_t At = N.entry(); At < End && !Map.namesData(At);) {
    Instruction I = In.File->machine().decode(At);
    if (!I.Size)
      return;
    if (IsCutOff && !I.IsPadding && Reached.insert(At).second)
      reachCode({N.Id, Xref::Nowhere}, At, Edge::Invoked);
    IsCutOff = (IsCutOff && I.IsPadding) ||
               is_contained({Instruction::Jump, Instruction::IndirectJump,
                             Instruction::Return, Instruction::Trap},
                            I.What);
    At += I.Size;
  }
}

void LinkedGraph::expand(const Node &N) {
  if (N.What == Node::File)
    return reachCode({N.Id}, Map.image().entry(), Edge::Invoked);
  if (!N.Body) {
    for (const Reference &R :
         Map.referencesIn({N.Data.Address, N.Data.Address + N.Data.Size}))
      refer({N.Id, R.Place}, R);
    return;
  }

  for (unsigned Offset : N.Body->StartsInstruction.set_bits())
    if (!N.Body->hasFactsAt(N.Body->Extent.Begin + Offset))
      Reached.insert(N.Body->Extent.Begin + Offset);
  for (const Xref &L : N.Body->Xrefs) {
    Location From = {N.Id, L.From};
    if (L.isTransfer())
      reachCode(From, L.To, Edge::Call);
    else if (L.What == Xref::Relocated)
      refer(From, Map.references()[L.To]);
    else if (L.What == Xref::Address)
      referToCode(From, L.To);
    else if (L.What == Xref::Unwind && !Map.isCode(L.To))
      for (Range Chunk : Map.chunksIn({L.To, L.To + 1}))
        reachData(From, Chunk, Edge::Invoked);
    else if (!N.Body->hasInstructionAt(L.To))
      reachCode(From, L.To, Edge::Invoked);
  }
}

} // namespace sysweir
