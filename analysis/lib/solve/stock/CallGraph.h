// SPDX-License-Identifier: MIT
//
// What leads to what, across all the files of a process. It grows from the
// start: live code makes live what it calls and what it takes the address of,
// and live data what it points to. Data that no symbol bounds is always live.

#ifndef SYSWEIR_LIB_SOLVE_STOCK_CALLGRAPH_H
#define SYSWEIR_LIB_SOLVE_STOCK_CALLGRAPH_H

#include "lift/stock/LazyFunction.h"
#include "load/Scope.h"
#include "sysweir/Extraction.h"
#include "llvm/ADT/DenseSet.h"

namespace sysweir {

using NodeId = uint32_t;

/// An instruction of a routine, or a pointer in data.
struct Location {
  NodeId Node = 0;
  uint64_t At = 0;

  std::pair<NodeId, uint64_t> key() const { return {Node, At}; }
};

struct Edge {
  enum Kind : uint8_t {
    /// To the entry, with the registers as they are at From.
    Call,
    /// The address of the entry, or of data, is now at hand.
    Pointer,
    /// Past the entry, by either means.
    Inside,
    /// By the loader, or by name: with any arguments.
    Invoked,
  };
  Location From;
  NodeId To;
  Kind What;
};

struct Node {
  enum Kind : uint8_t { Start, File, Code, Variable };
  Kind What;
  const Loaded *In = nullptr;
  const Routine *Body = nullptr;
  const NamedRange *Data = nullptr;
  /// Indices of edges.
  llvm::SmallVector<uint32_t, 2> Incoming, Outgoing;
  std::unique_ptr<SideEntries> Entries;
};

/// On AArch64 one address serves for the variables of a whole source file, this
/// far to either side.
inline constexpr uint64_t BelowAnchor = 256, AboveAnchor = 4096;

class CallGraph {
public:
  CallGraph(const Scope &Files, GraphKind Kind);

  const Scope &scope() const { return Files; }
  const std::deque<Node> &nodes() const { return Nodes; }
  const Node &operator[](NodeId Id) const { return Nodes[Id]; }
  const Edge &edge(uint32_t Index) const { return Edges[Index]; }
  size_t edgeCount() const { return Edges.size(); }
  /// Of the routine that starts there, if it is live.
  std::optional<NodeId> find(const Loaded &In, uint64_t Entry) const;
  LazyFunction &functionOf(NodeId Id) const;
  /// The place in words: a function and its file.
  std::string describe(Location Where) const;

  void load(Location From, const Loaded &File);
  void invoke(Location From, const Loaded &In, uint64_t Address);
  void invoke(Location From, Definition Symbol);
  /// Invokes each version of a symbol that \p In exports.
  void lookUp(Location From, const Loaded &In, llvm::StringRef Name);
  /// Taking this function's address does not make it live.
  void withhold(const Loaded &In, uint64_t Entry) {
    Withheld.insert({&In, Entry});
  }
  /// Follows all that was added, and binds to files that are new in the scope.
  void settle();

private:
  struct Unbound {
    Location From;
    const Loaded *In;
    const Pointer *Reference;
    Edge::Kind What;
  };

  NodeId nodeFor(const Loaded &In, const void *Key, Node New);
  void connect(Location From, NodeId To, Edge::Kind What);
  void reachCode(Location From, const Loaded &In, uint64_t Address,
                 Edge::Kind What, bool IsGuess = false);
  void reachData(Location From, const Loaded &In, Range Extent);
  void reach(Location From, Definition Symbol, int64_t Addend, Edge::Kind What);
  void follow(Location From, const Loaded &In, const Pointer &P,
              Edge::Kind What);
  void takeAddress(Location From, const Loaded &In, uint64_t Address);
  void expandXref(Location From, const Loaded &In, const Xref &L);
  void runResolvers(NodeId Id);
  void expandFile(NodeId Id);
  void takeEveryAddress(NodeId Id);

  const Scope &Files;
  GraphKind Kind;
  std::deque<Node> Nodes;
  std::vector<Edge> Edges;
  llvm::DenseMap<std::pair<const Loaded *, const void *>, NodeId> Ids;
  llvm::DenseSet<std::pair<const Loaded *, uint64_t>> Withheld;
  llvm::DenseMap<std::pair<const Loaded *, uint32_t>,
                 llvm::SmallVector<Definition, 1>>
      Bindings;
  /// References that a late library may yet satisfy.
  std::vector<Unbound> Open;
  size_t Expanded = 1, FilesSeen = 0;
};

} // namespace sysweir

#endif
