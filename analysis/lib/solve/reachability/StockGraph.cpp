// SPDX-License-Identifier: MIT

#include "solve/reachability/StockGraph.h"
#include "lift/stock/StockModule.h"
#include "runtime/Go.h"

using namespace llvm;

namespace sysweir {

void StockGraph::reachCode(Location From, const Loaded &In, uint64_t Address,
                           Edge::Kind What, bool IsGuess) {
  LiftedModule &File = codeOf(In);
  if (!File.isCode(Address) ||
      (What == Edge::Pointer && Withheld.contains({&In, Address})))
    return;
  if (uint64_t Slot = File.slotOfStub(Address))
    return follow(From, In, *In.object().slotAt(Slot), What);
  auto [Extent, IsDescribed] = File.symbolMap().extentAround(Address);
  const UnwindEntry *Before =
      IsGuess ? File.symbolMap().unwindEntryAt(Address - 1) : nullptr;
  IsGuess &= !Before || !Before->IsSignalFrame;
  if (IsGuess && (Address % File.machine().convention().InstructionAlignment ||
                  (IsDescribed &&
                   !File.routineAt(Extent.Begin).hasInstructionAt(Address))))
    return;
  // No program points into the PLT, but at a stub.
  if (IsGuess && IsDescribed && File.isPlt(Extent) &&
      !File.machine().slotOfStub(Address))
    return;

  const Routine &Body = File.routineAt(Address);
  // Assembly keeps tables among its functions, where no unwind entry covers.
  if (What == Edge::Pointer && Body.GoesAstray && !IsDescribed &&
      !File.symbolMap().extents().empty() &&
      File.symbolMap().namesAt(Address).empty())
    return;
  enter(From, In, Body, Address, What);
  if (Node &To = Nodes[Edges.back().To];
      Address != Body.Entry && (!IsGuess || Body.JumpsIndirectly)) {
    if (!To.Entries)
      To.Entries = std::make_unique<SideEntries>();
    bool MayBeOwnCase =
        What == Edge::Pointer && (From.Node == To.Id || !Nodes[From.Node].Body);
    (MayBeOwnCase ? To.Entries->Pointed : To.Entries->Jumped).insert(Address);
    To.Lifted = nullptr;
  }
}

void StockGraph::lookUp(Location From, const Loaded &In, StringRef Name) {
  for (uint32_t Index : In.object().definitions(Name))
    invoke(From, {&In, &In.object().Symbols[Index]});
}

void StockGraph::reachData(Location From, const Loaded &In, Range Extent,
                           std::optional<uint64_t> Taken) {
  // Without anchors, a vtable is reached only by an address inside it.
  bool HasAnchors = In.object().image().arch() == Arch::AArch64;
  // An object may point at the end of one, but never right after a method.
  auto EndsInMethod = [&](const NamedRange &V) {
    return any_of(
        In.object().pointersIn({V.Address + V.Size - 8, V.Address + V.Size}),
        [&](const Pointer &P) {
          return !P.Symbol && In.File->isCode(P.Target);
        });
  };
  for (const NamedRange &V : In.File->symbolMap().variablesIn(Extent))
    if (!Taken || HasAnchors || !V.Name.starts_with("_ZTV") ||
        *Taken - V.Address < V.Size + !EndsInMethod(V))
      reach(From, In, V, Edge::Pointer);
}

void StockGraph::reachSymbol(Location From, Definition D, int64_t Addend,
                             Edge::Kind What) {
  const DynamicSymbol &S = *D.Symbol;
  if (S.Type == ELF::STT_TLS)
    return;
  // The resolver takes the address of each function that it may choose.
  reachCode(From, *D.In, S.Address + Addend,
            S.Type == ELF::STT_GNU_IFUNC ? Edge::Invoked : What);
  reachData(From, *D.In,
            {S.Address, S.Address + std::max<uint64_t>(S.Size, 1)});
}

void StockGraph::follow(Location From, const Loaded &In, const Pointer &P,
                        Edge::Kind What) {
  if (P.What == Pointer::Chosen)
    return invoke(From, In, P.Target);
  // Only a packed structure holds one there, and most such words are chance.
  if (P.What == Pointer::Guessed && P.Place % 8 &&
      (In.File->symbolMap().isGo(P.Target) ||
       In.File->symbolMap().extentAround(P.Target).first.Begin != P.Target))
    return;
  if (P.What == Pointer::Local || P.What == Pointer::Guessed) {
    reachCode(From, In, P.Target, What,
              P.What == Pointer::Guessed && !P.IsSlot);
    // It may be the end of an array.
    bool IsStart =
        any_of(In.File->symbolMap().variablesIn({P.Target, P.Target + 1}),
               [&](const NamedRange &V) { return V.Address == P.Target; });
    return reachData(From, In, {P.Target - !IsStart, P.Target + 1});
  }

  const DynamicSymbol &Reference = In.object().Symbols[P.Symbol];
  auto [Known, IsNew] = Bindings.try_emplace({&In, P.Symbol});
  if (IsNew)
    Known->second = Files.bind(In, Reference);
  SmallVector<Definition, 1> Meanings =
      P.What == Pointer::Copied ? Files.bind(In, Reference, /*SkipsOwn=*/true)
                                : Known->second;
  if (all_of(Meanings, [](Definition D) { return D.In->IsLate; }))
    Open.push_back({From, &In, &P, What});
  for (Definition D : Meanings)
    if (!D.In->File->slotOfStub(D.Symbol->Address + P.Target))
      reachSymbol(From, D, P.Target, What);
}

void StockGraph::takeAddress(Location From, const Loaded &In,
                             uint64_t Address) {
  const ElfObject &Object = In.object();
  if (In.File->isCode(Address))
    return reachCode(From, In, Address, Edge::Pointer,
                     Object.isAtFixedAddress());
  if (Object.slotAt(Address))
    return follow(From, In, *Object.slotAt(Address), Edge::Pointer);

  // A loop may start from just before an array, or from its end.
  bool HasAnchors = Object.image().arch() == Arch::AArch64;
  uint64_t Before = HasAnchors ? BelowAnchor
                               : !In.File->symbolMap().isMarker(Address),
           After = HasAnchors ? AboveAnchor : 32;
  reachData(From, In, {Address - Before, Address + After + 1}, Address);

  // clang turns a switch that picks an address into a table of offsets.
  Bytes Table = Address % 4 ? Bytes() : Object.readOnly(Address);
  for (; Table.size() >= 4; Table = Table.drop_front(4)) {
    uint64_t To = Address + int32_t(support::endian::read32le(Table.data()));
    if (To == Address || !Object.isMapped(To) || In.File->isCode(To))
      break;
    reachData(From, In, {To, To + 1});
  }
}

/// Directly or from a slot. Zero if \p L takes none.
static uint64_t addressTakenBy(const Xref &L, const ElfObject &Object) {
  if (L.What != Xref::Address && L.What != Xref::Access)
    return 0;
  if (const Pointer *Slot = Object.slotAt(L.To))
    return Slot->Symbol || Slot->What == Pointer::Chosen ? 0 : Slot->Target;
  return L.What == Xref::Address ? L.To : 0;
}

/// A handler tells whether it has interrupted a system call by the addresses on
/// either side of it, as glibc's does to cancel a thread. It calls neither.
/// Returns the routine with that call, if \p L takes such a bound.
static const Routine *routineBoundedBy(const Xref &L, const Routine &Handler,
                                       LiftedModule &File) {
  uint64_t Bound = addressTakenBy(L, File.object());
  if (!File.isCode(Bound) || Handler.Extent.contains(Bound))
    return nullptr;
  auto [Extent, IsDescribed] = File.symbolMap().extentAround(Bound);
  const Routine *Body = IsDescribed ? &File.routineAt(Extent.Begin) : nullptr;
  if (!Body || Body->Sites.size() != 1)
    return nullptr;
  uint64_t End = Body->Sites[0] + File.machine().decode(Body->Sites[0]).Size;
  auto Takes = [&](Range Some) {
    // On AArch64 other code may seem to read one of the two slots, by chance.
    if (Bound != Body->Entry &&
        any_of(File.object().Pointers, [&](const Pointer &P) {
          return P.IsSlot && !P.Symbol && Some.contains(P.Target);
        }))
      return true;
    return any_of(Handler.Xrefs, [&](const Xref &Other) {
      return Some.contains(addressTakenBy(Other, File.object()));
    });
  };
  bool IsBound =
      Bound <= End && Takes({End, End + 1}) && Takes({Body->Entry, End});
  return IsBound ? Body : nullptr;
}

void StockGraph::expandXref(Location From, const Loaded &In, const Xref &L) {
  if (const Routine *Own = Nodes[From.Node].Body)
    if (const Routine *Body = routineBoundedBy(L, *Own, codeOf(In)))
      return connect({From, 0, Edge::Pointer, /*IsInside=*/true, Body->Entry},
                     {Node::Code, &In, Body});
  // The start-up code hands main to libc as a pointer.
  bool TakesAddresses =
      Kind != GraphKind::Direct ||
      (&In == &Files.program() &&
       Nodes[From.Node].Body->Entry == In.object().image().entry());
  switch (L.What) {
  case Xref::Call:
  case Xref::Jump:
    return reachCode(From, In, L.To, Edge::Call);
  case Xref::CallThroughSlot:
  case Xref::JumpThroughSlot:
    return follow(From, In, *In.object().slotAt(L.To), Edge::Call);
  case Xref::Pad:
  case Xref::Unwind:
    return invoke(From, In, L.To);
  case Xref::IntoWindow: {
    const Routine &Window = static_cast<StockModule *>(In.File)->windowAt(L.To);
    return connect({From, 0, Edge::Invoked, false, Window.Entry},
                   {Node::Code, &In, &Window});
  }
  case Xref::Address:
    if (TakesAddresses)
      takeAddress(From, In, L.To);
    return;
  case Xref::Access:
    for (const Pointer &P : In.object().pointersIn({L.To, L.To + L.Size}))
      if (TakesAddresses)
        follow(From, In, P, Edge::Pointer);
    return;
  default:
    return;
  }
}

void StockGraph::takeEveryAddress(NodeId Id) {
  const Loaded &In = *Nodes[Id].In;
  for (Range Extent : In.File->symbolMap().extents())
    for (const Xref &L : codeOf(In).routineAt(Extent.Begin).Xrefs)
      if ((L.What == Xref::Address || L.What == Xref::Access) &&
          !Extent.contains(L.To) && !In.File->slotOfStub(L.From))
        expandXref({Id, L.From}, In, L);
}

/// The loader runs a resolver whether or not its function is ever called.
void StockGraph::runResolvers(NodeId Id) {
  const Loaded &In = *Nodes[Id].In;
  for (const Loaded &Other : Files.files()) {
    const ElfObject &Exporter = Other.object();
    for (const DynamicSymbol &Wanted : Exporter.ExportsResolvers
                                           ? ArrayRef(In.object().Symbols)
                                           : std::nullopt)
      for (uint32_t Index : Exporter.definitions(Wanted.Name))
        if (Exporter.Symbols[Index].Type == ELF::STT_GNU_IFUNC && &Other != &In)
          invoke({Id}, {&Other, &Exporter.Symbols[Index]});
  }
  for (const Pointer &P : In.object().Pointers)
    if (P.What == Pointer::Chosen ||
        (P.Symbol && In.object().Symbols[P.Symbol].Type == ELF::STT_GNU_IFUNC))
      follow({Id, P.Place}, In, P, Edge::Pointer);
}

void StockGraph::expandFile(NodeId Id) {
  const Loaded &In = *Nodes[Id].In;
  const ElfObject &Object = In.object();
  const SymbolMap &Symbols = In.File->symbolMap();
  if (&In == &Files.program() || &In == Files.loader())
    invoke({Id}, In, Object.image().entry());
  for (const Loaded *Need : In.Needs)
    load({Id}, *Need);
  for (uint64_t Address : Object.Initializers)
    invoke({Id}, In, Address);
  for (Range Array : Object.InitializerArrays)
    for (const Pointer &P : Object.pointersIn(Array))
      follow({Id, P.Place}, In, P, Edge::Invoked);
  if (Kind == GraphKind::Direct)
    return;

  runResolvers(Id);
  for (const Pointer &P : Object.Pointers) {
    if (P.What == Pointer::Copied ||
        (!P.IsSlot && (Kind == GraphKind::AddressTaken ||
                       Symbols.variablesIn({P.Place, P.Place + 1}).empty())))
      follow({Id, P.Place}, In, P, Edge::Pointer);
  }
  // Go's methods are found through offsets. Its linker has dropped dead code.
  for (const NamedRange &F : Symbols.goFunctions())
    if (go::mayBeMethod(F.Name))
      invoke({Id}, In, F.Address);
  if (Kind == GraphKind::AddressTaken)
    takeEveryAddress(Id);
}

void StockGraph::settle() {
  if (std::exchange(FilesSeen, Files.files().size()) != Files.files().size()) {
    auto Earlier = std::exchange(Bindings, decltype(Bindings)());
    for (const Unbound &U : std::exchange(Open, {})) {
      const DynamicSymbol &Symbol = U.In->object().Symbols[U.Reference->Symbol];
      if (Files.bind(*U.In, Symbol).size() ==
          Earlier.lookup({U.In, U.Reference->Symbol}).size())
        Open.push_back(U);
      else
        follow(U.From, *U.In, *U.Reference, U.What);
    }
  }
  CallGraph::settle();
}

void StockGraph::expand(const Node &N) {
  if (N.What == Node::File)
    expandFile(N.Id);
  else if (N.Body)
    for (const Xref &L : N.Body->Xrefs)
      expandXref({N.Id, L.From}, *N.In, L);
  else
    for (const Pointer &P : N.In->object().pointersIn(
             {N.Data.Address, N.Data.Address + N.Data.Size}))
      follow({N.Id, P.Place}, *N.In, P, Edge::Pointer);
}

} // namespace sysweir
