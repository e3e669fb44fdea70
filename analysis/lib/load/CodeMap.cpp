// SPDX-License-Identifier: MIT

#include "load/CodeMap.h"
#include "formats/Sorted.h"
#include "sysweir/Errors.h"
#include <set>

using namespace llvm;

namespace sysweir {

using Symbol = Layout::Symbol;

static Range extentOf(const Symbol &S) {
  return {S.Address, S.Address + S.Size};
}

/// gcc calls the part that it moves away "name.cold" or "name.cold.1".
static bool isColdPart(const Symbol &S) {
  return StringRef(S.Name).rtrim(".0123456789").ends_with(".cold");
}

/// strip takes the symbols of static functions out of an object file, and
/// leaves their facts. Such a function reaches from its anchor to the next one.
void CodeMap::restoreStrippedSymbols(ArrayRef<FunctionFacts> Functions) {
  std::set<uint64_t> Anchors;
  for (const FunctionFacts &F : Functions)
    Anchors.insert(F.Anchor);

  std::vector<Symbol> Restored;
  for (auto It = Anchors.upper_bound(0); It != Anchors.end();) {
    uint64_t Anchor = *It++;
    for (Range Chunk : chunksIn({Anchor, Anchor + 1})) {
      uint64_t End = It == Anchors.end() ? Chunk.End : std::min(Chunk.End, *It);
      for (const Symbol &S : symbolsIn(Chunk))
        if (S.What == Symbol::Function && S.Address + S.Size > Anchor)
          End = std::min(End, S.Address);
      if (End > Anchor)
        Restored.push_back(
            {Anchor, End - Anchor, Symbol::Function, hex(Anchor)});
    }
  }
  append_range(Symbols, Restored);
  sort(Symbols, [](const Symbol &A, const Symbol &B) {
    return std::tie(A.Address, A.Name, A.Size) <
           std::tie(B.Address, B.Name, B.Size);
  });
}

CodeMap::CodeMap(const Image &Program, const Facts &Known)
    : Program(Program), Linked(Known.Linked), Symbols(Linked.Symbols) {
  for (const Symbol &S : Symbols)
    if (S.What == Symbol::Vtable)
      Vtables.push_back(extentOf(S));
  erase_if(Symbols, [](const Symbol &S) { return S.What == Symbol::Vtable; });
  restoreStrippedSymbols(Known.Functions);
  for (const Symbol &S : Symbols)
    if (S.What == Symbol::Function && S.Size)
      SizedFunctions.push_back(&S);
  for (const FunctionFacts &F : Known.Functions) {
    if (const Symbol *S = F.Anchor ? sizedFunctionAt(F.Anchor) : nullptr) {
      CompiledCode &Code = Compiled[S->Address];
      Code.Extent = extentOf(*S);
      Code.add(F);
    }
  }
}

bool CodeMap::isMadeWritable(Range Where) const {
  return any_of(Writable, [&](Range R) {
    return R.Begin < Where.End && Where.Begin < R.End;
  });
}

Bytes CodeMap::constant(Range Where) const {
  return isMadeWritable(Where)
             ? Bytes()
             : Program.constant(Where.Begin, Where.End - Where.Begin);
}

ArrayRef<Symbol> CodeMap::symbolsIn(Range Where) const {
  return itemsIn(Symbols, Where, &Symbol::Address);
}

bool CodeMap::hasSymbol(uint64_t Address, ArrayRef<StringRef> Names) const {
  return any_of(symbolsIn({Address, Address + 1}),
                [&](const Symbol &S) { return is_contained(Names, S.Name); });
}

bool CodeMap::startsFunction(uint64_t Address) const {
  return any_of(symbolsIn({Address, Address + 1}), [](const Symbol &S) {
    return S.What == Symbol::Function && !isColdPart(S);
  });
}

bool CodeMap::namesData(uint64_t Address) const {
  return any_of(symbolsIn({Address, Address + 1}),
                [](const Symbol &S) { return S.What == Symbol::Object; });
}

const Symbol *CodeMap::sizedFunctionAt(uint64_t Address) const {
  auto After = partition_point(
      SizedFunctions, [&](const Symbol *S) { return S->Address <= Address; });
  if (After == SizedFunctions.begin() ||
      !extentOf(*After[-1]).contains(Address))
    return nullptr;
  return After[-1];
}

Range CodeMap::extentAround(uint64_t Address) const {
  if (const Symbol *Sized = sizedFunctionAt(Address))
    return extentOf(*Sized);
  for (Range Extent : chunksIn({Address, Address + 1})) {
    for (const Symbol &S : symbolsIn(Extent)) {
      if (S.What == Symbol::Function && S.Address <= Address)
        Extent.Begin = std::min(Address, S.Address + S.Size);
      else if (S.What == Symbol::Function)
        Extent.End = std::min(Extent.End, S.Address);
    }
    return Extent;
  }
  return {};
}

std::string CodeMap::describe(uint64_t Address) const {
  const Symbol *Sized = sizedFunctionAt(Address);
  ArrayRef<Range> Chunk = chunksIn({Address, Address + 1});
  ArrayRef<Symbol> Before;
  if (Sized || !Chunk.empty())
    Before = symbolsIn({Sized ? Sized->Address : Chunk[0].Begin, Address + 1});

  // The nearest function, by the alias that its users are likeliest to know.
  auto Rank = [](const Symbol &S) {
    return std::tuple(S.What == Symbol::Function, S.Address,
                      -int64_t(StringRef(S.Name).find_first_not_of('_')),
                      -int64_t(S.Name.size()));
  };
  const Symbol *Best =
      max_element(Before, [&](const Symbol &A, const Symbol &B) {
        return Rank(A) < Rank(B);
      });
  if (Before.empty())
    return hex(Address);
  return Best->Address == Address
             ? Best->Name
             : Best->Name + "+" + hex(Address - Best->Address);
}

bool CodeMap::isInVtable(uint64_t Address) const {
  auto After =
      partition_point(Vtables, [&](Range R) { return R.Begin <= Address; });
  return After != Vtables.begin() && After[-1].contains(Address);
}

const CompiledCode *CodeMap::compiledAt(uint64_t Address) const {
  auto After = Compiled.upper_bound(Address);
  if (After == Compiled.begin())
    return nullptr;
  const CompiledCode &Before = std::prev(After)->second;
  return Before.Extent.contains(Address) ? &Before : nullptr;
}

ArrayRef<Range> CodeMap::chunksIn(Range Where) const {
  ArrayRef<Range> All = Linked.Chunks;
  const Range *Begin =
      partition_point(All, [&](Range R) { return R.End <= Where.Begin; });
  const Range *End = std::partition_point(
      Begin, All.end(), [&](Range R) { return R.Begin < Where.End; });
  return {Begin, End};
}

ArrayRef<Layout::Reference> CodeMap::referencesIn(Range Where) const {
  return itemsIn(Linked.References, Where, &Layout::Reference::Place);
}

} // namespace sysweir
