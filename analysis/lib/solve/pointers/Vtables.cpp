// SPDX-License-Identifier: MIT
//
// An object points just past the type information in its vtable, and a virtual
// call counts from there. Nothing marks that place: it is where the run of
// functions begins. Unused slots and absent type information are both zero, so
// there may be several candidates.

#include "solve/pointers/Vtables.h"
#include "runtime/Unwinder.h"

using namespace llvm;

namespace sysweir {

static constexpr uint64_t WordSize = 8;

namespace {
enum class Word : uint8_t { Function, Zero, Other };
} // namespace

static Word wordAt(const CallGraph &Graph, Address Where) {
  const CodeMap &Map = Where.In->File->facts();
  for (const Layout::Reference &R : Map.referencesIn({Where.At, Where.At + 1}))
    return all_of(Graph.meaningsOf(*Where.In, R.Target),
                  [](Address To) { return To.In->File->isCode(To.At); })
               ? Word::Function
               : Word::Other;
  return all_of(Map.image().initial(Where.At, WordSize),
                [](uint8_t Byte) { return !Byte; })
             ? Word::Zero
             : Word::Other;
}

SmallVector<Place, 2> fieldsOfSlot(const CallGraph &Graph, Address Slot) {
  constexpr uint64_t LongestTableInC = 512 * WordSize, Header = 2 * WordSize;
  const CodeMap &Map = Slot.In->File->facts();
  ArrayRef<Range> Chunk = Map.chunksIn({Slot.At, Slot.At + 1});
  bool IsVtable = Map.isInVtable(Slot.At);
  SmallVector<Place, 2> Fields;
  if (Chunk.empty() ||
      (!IsVtable && Slot.At - Chunk[0].Begin > LongestTableInC))
    return Fields;
  if (IsVtable)
    Fields.push_back(marked::method(std::nullopt));
  for (uint64_t Start = Slot.At; Chunk[0].contains(Start); Start -= WordSize) {
    Word Before = wordAt(Graph, {Slot.In, Start - WordSize});
    uint64_t Offset = Start - Chunk[0].Begin;
    // The second kind is a vtable whose symbol has been stripped.
    if (IsVtable ? Before != Word::Function && Offset >= Header
                 : !Offset ||
                       (Offset == Header &&
                        wordAt(Graph, {Slot.In, Chunk[0].Begin}) == Word::Zero))
      Fields.push_back(IsVtable ? marked::method(Slot.At - Start)
                                : marked::methodInC(Slot.At - Start));
    if (Before == Word::Other)
      break;
  }
  return Fields;
}

bool mayReadVtablesUnseen(const CallGraph &Graph) {
  return any_of(Graph.routines(), [&](const Node &F) {
    return !F.Body->Compiled && !F.is(musl::Clone) && !F.is(musl::CallsVdso) &&
           any_of(F.blocks(), [&](const Block &B) {
             return B.mayCall() && !Graph.calleeAt(F, B) &&
                    !CallGraph::isBoundByLoader(F, B);
           });
  });
}

} // namespace sysweir
