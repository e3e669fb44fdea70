// SPDX-License-Identifier: MIT

#include "solve/reachability/Names.h"

using namespace llvm;

namespace sysweir {

/// On AArch64 a reference to an address may be chance; this is not.
static bool passesAddress(const StockGraph &Graph, NodeId Id,
                          uint64_t Address) {
  const Node &N = Graph[Id];
  const Evaluation &Known = Graph[Id].function().under({});
  for (const Xref &L : N.Body->Xrefs)
    for (Reg R : N.In->File->machine().convention().Arguments)
      if (const Choices *Set = Known.valueAt(L.From, R);
          Set && is_contained(Set->Constants, N.In->File->base() + Address))
        return true;
  return false;
}

/// In a static glibc without symbols. It passes on the address of a helper,
/// which has this message.
static std::set<uint64_t> findStaticDlopen(const StockGraph &Graph) {
  std::set<uint64_t> Entries;
  for (auto [Id, N] : enumerate(Graph.nodes())) {
    if (!N.Body || N.In != &Graph.scope().program())
      continue;
    for (const Xref &L : N.Body->Xrefs) {
      if (L.What != Xref::Address ||
          N.In->object().stringAt(L.To) != "invalid mode parameter" ||
          !passesAddress(Graph, Id, L.To))
        continue;
      for (uint32_t Index : N.Incoming)
        if (NodeId Taker = Graph.edge(Index).From.Node;
            Graph[Taker].Body && passesAddress(Graph, Taker, N.Body->Entry))
          Entries.insert(Graph[Taker].Body->Entry);
    }
  }
  return Entries;
}

static std::set<uint64_t> entriesOf(const Loaded &In, StringRef Function,
                                    bool IsStatic) {
  std::set<uint64_t> Entries;
  for (uint32_t Index : In.object().definitions(Function))
    Entries.insert(In.object().Symbols[Index].Address);
  if (IsStatic)
    for (const NamedRange &F : In.File->symbolMap().functions())
      if (F.Name == Function)
        Entries.insert(F.Address);
  return Entries;
}

static void addUses(const StockGraph &Graph, const Loaded &In,
                    const libc::NameTaker &Taker, std::vector<NameUse> &Uses) {
  const Scope &Files = Graph.scope();
  bool IsStatic = !Files.loader() && &In == &Files.program();
  std::set<uint64_t> Entries = entriesOf(In, Taker.Function, IsStatic);
  bool IsNameless = IsStatic && Entries.empty() && Taker.Function == "dlopen";
  Reg Argument =
      In.File->machine().convention().Arguments[Taker.Argument.value_or(0)];
  for (uint64_t Entry : IsNameless ? findStaticDlopen(Graph) : Entries) {
    const Node *Callee = Graph.find(In, Entry);
    if (!Callee)
      continue;
    for (const ReachingDef &By :
         reachingDefsOfArgument(Graph, Callee->Id, Argument)) {
      const Node &Caller = Graph[By.Where.Node];
      // One of these functions works for another; and a static libc keeps them
      // in a table, for the libraries that it opens.
      if ((Caller.Body && Files.isLibc(*Caller.In)) ||
          (IsNameless && By.IsBeyondCalls && By.Through.size() == 1))
        continue;
      NameUse &Use = Uses.emplace_back(NameUse{Taker.Function, By});
      if (By.Value && Taker.Argument)
        Use.Name = !*By.Value ? ""
                              : Caller.In->object().stringAt(
                                    *By.Value - Caller.In->File->base());
    }
  }
}

std::vector<NameUse> findNames(const StockGraph &Graph,
                               ArrayRef<libc::NameTaker> Takers) {
  std::vector<NameUse> Uses;
  for (const Loaded &In : Graph.scope().files())
    for (const libc::NameTaker &Taker : Takers)
      addUses(Graph, In, Taker, Uses);
  return Uses;
}

} // namespace sysweir
