// SPDX-License-Identifier: MIT
//
// What leads to what, across all the modules of a process. It grows from the
// start: live code makes live what it calls and what it takes the address of,
// and live data what it points to. Only what counts as a reference depends on
// the front end.

#ifndef SYSWEIR_LIB_SOLVE_REACHABILITY_CALLGRAPH_H
#define SYSWEIR_LIB_SOLVE_REACHABILITY_CALLGRAPH_H

#include "lift/LiftedModule.h"
#include "runtime/Musl.h"

namespace sysweir {

using NodeId = uint32_t;

/// An instruction of a routine, or a pointer in data: a node, which names its
/// module, and an offset in that module.
struct Location {
  NodeId Node = 0;
  uint64_t At = 0;

  std::pair<NodeId, uint64_t> key() const { return {Node, At}; }
};

struct Edge {
  enum Kind : uint8_t {
    /// With the registers as they are at From.
    Call,
    /// The address is now at hand.
    Pointer,
    /// By the loader, by name, or by a pointer that the facts lose sight of:
    /// with any arguments.
    Invoked,
  };
  Location From;
  NodeId To;
  Kind What;
  /// It leads past a routine's entry, to At.
  bool IsInside = false;
  uint64_t At = 0;
};

struct Node {
  enum Kind : uint8_t { Start, File, Code, Variable };
  Kind What;
  const Loaded *In = nullptr;
  const Routine *Body = nullptr;
  NamedRange Data = {};
  NodeId Id = 0;
  /// Indices of edges. Those out of code are sorted by instruction.
  llvm::SmallVector<uint32_t, 2> Incoming, Outgoing;
  std::unique_ptr<SideEntries> Entries;
  /// With facts: the calls that its address can get to, unless that escapes.
  mutable std::optional<llvm::SmallVector<Location, 0>> IndirectCallers;
  mutable Function *Lifted = nullptr;

  LiftedModule &module() const { return codeOf(*In); }
  uint64_t entry() const { return Body->Entry; }
  bool is(const musl::Role &R) const {
    return Body && musl::is(R, module(), entry());
  }
  /// What a policy calls one of its addresses.
  uint64_t site(uint64_t At) const { return In->Start + At; }
  Function &function() const;
  llvm::ArrayRef<Block> blocks() const { return function().blocks(); }
};

class CallGraph {
public:
  CallGraph() { Nodes.push_back({Node::Start}); }
  virtual ~CallGraph() = default;

  const std::deque<Node> &nodes() const { return Nodes; }
  const Node &operator[](NodeId Id) const { return Nodes[Id]; }
  llvm::ArrayRef<Edge> edges() const { return Edges; }
  const Edge &edge(uint32_t Index) const { return Edges[Index]; }
  const Loaded &program() const { return *Nodes[1].In; }
  /// Null for a static program.
  const Loaded *loader() const {
    return program().File->image().hasLoader() ? Nodes[2].In : nullptr;
  }
  /// A static program's policy leaves out the libraries that it may open.
  bool covers(const Loaded *In) const {
    return In == &program() || (In && loader());
  }
  /// The live routines of the modules that a policy covers.
  auto routines() const {
    return llvm::make_filter_range(
        Nodes, [this](const Node &N) { return N.Body && covers(N.In); });
  }
  /// All that an address in the facts of \p In may be. Of an import it gives
  /// the start of each definition.
  virtual llvm::SmallVector<Address, 1> meaningsOf(const Loaded &In,
                                                   uint64_t At) const {
    return {{&In, At}};
  }
  /// The live routine that is entered there, or null.
  const Node *find(const Loaded &In, uint64_t Entry) const;
  llvm::SmallVector<const Edge *, 1> edgesAt(const Node &From, uint64_t At,
                                             Edge::Kind What) const;
  /// Of a call or a jump that names its target, or has it bound.
  llvm::SmallVector<const Edge *, 1> callsAt(const Node &Caller,
                                             const Block &B) const;
  const Node *calleeAt(const Node &Caller, const Block &B) const;
  /// The loader says what it calls.
  static bool isBoundByLoader(const Node &Caller, const Block &B);
  /// The place in words: a function and its file.
  std::string describe(Location Where) const;

  /// The program must come first, and then its loader.
  void load(Location From, const Loaded &File);
  /// Follows all that was added.
  virtual void settle();

protected:
  /// Adds the edges out of a node.
  virtual void expand(const Node &N) = 0;
  void enter(Location From, const Loaded &In, const Routine &Body, uint64_t At,
             Edge::Kind What);
  void reach(Location From, const Loaded &In, NamedRange Data, Edge::Kind What);
  void connect(Edge New, Node To);

  std::deque<Node> Nodes;
  std::vector<Edge> Edges;

private:
  llvm::DenseMap<std::tuple<const void *, const void *, uint64_t, uint64_t>,
                 NodeId>
      Ids;
  llvm::DenseMap<std::pair<const Loaded *, uint64_t>, NodeId> ByEntry;
  size_t Expanded = 1;
};

} // namespace sysweir

#endif
