// SPDX-License-Identifier: MIT
//
// The references of stock files, bound as the loader would bind them. Data that
// no symbol bounds is always live.

#ifndef SYSWEIR_LIB_SOLVE_REACHABILITY_STOCKGRAPH_H
#define SYSWEIR_LIB_SOLVE_REACHABILITY_STOCKGRAPH_H

#include "solve/reachability/CallGraph.h"

namespace sysweir {

/// On AArch64 one address serves for the variables of a whole source file, this
/// far to either side.
inline constexpr uint64_t BelowAnchor = 256, AboveAnchor = 4096;

class StockGraph final : public CallGraph {
public:
  StockGraph(const Scope &Files, GraphKind Kind) : Files(Files), Kind(Kind) {}

  const Scope &scope() const { return Files; }
  void invoke(Location From, const Loaded &In, uint64_t Address) {
    reachCode(From, In, Address, Edge::Invoked);
  }
  void invoke(Location From, Definition Symbol) {
    reachSymbol(From, Symbol, 0, Edge::Invoked);
  }
  /// Invokes each version of a symbol that \p In exports.
  void lookUp(Location From, const Loaded &In, llvm::StringRef Name);
  /// Taking this function's address does not make it live.
  void withhold(const Loaded &In, uint64_t Entry) {
    Withheld.insert({&In, Entry});
  }
  /// Also binds to files that are new in the scope.
  void settle() override;

private:
  struct Unbound {
    Location From;
    const Loaded *In;
    const Pointer *Reference;
    Edge::Kind What;
  };

  void expand(const Node &N) override;
  void reachCode(Location From, const Loaded &In, uint64_t Address,
                 Edge::Kind What, bool IsGuess = false);
  void reachData(Location From, const Loaded &In, Range Extent,
                 std::optional<uint64_t> Taken = std::nullopt);
  void reachSymbol(Location From, Definition Symbol, int64_t Addend,
                   Edge::Kind What);
  void follow(Location From, const Loaded &In, const Pointer &P,
              Edge::Kind What);
  void takeAddress(Location From, const Loaded &In, uint64_t Address);
  void expandXref(Location From, const Loaded &In, const Xref &L);
  void runResolvers(NodeId Id);
  void expandFile(NodeId Id);
  void takeEveryAddress(NodeId Id);

  const Scope &Files;
  GraphKind Kind;
  llvm::DenseSet<std::pair<const Loaded *, uint64_t>> Withheld;
  llvm::DenseMap<std::pair<const Loaded *, uint32_t>,
                 llvm::SmallVector<Definition, 1>>
      Bindings;
  /// References that a late library may yet satisfy.
  std::vector<Unbound> Open;
  size_t FilesSeen = 0;
};

} // namespace sysweir

#endif
