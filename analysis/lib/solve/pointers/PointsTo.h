// SPDX-License-Identifier: MIT
//
// What each of some nodes may point to, given how addresses flow between them.

#ifndef SYSWEIR_LIB_SOLVE_POINTERS_POINTSTO_H
#define SYSWEIR_LIB_SOLVE_POINTERS_POINTSTO_H

#include "sysweir/Facts.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SparseBitVector.h"
#include <deque>
#include <map>

namespace sysweir {

class PointsTo {
public:
  using Node = uint32_t;
  using Object = uint32_t;
  /// Takes whatever cannot be followed, and gives back Anything.
  static constexpr Node Pool = 0;
  /// Any address that has reached the pool, and any that is no object's.
  static constexpr Object Anything = 0;

  /// A tag goes wherever the address of some memory does, also once that has
  /// escaped or the address has been rounded. Nothing is read or written by it.
  enum class Kind : uint8_t { Tag, Code, Constant, Variable };
  struct Access {
    StridedOffset Where;
    uint32_t Size;
  };

  PointsTo();

  /// Returns the first.
  Node addNodes(size_t Count);
  Object addObject(Kind What);
  Kind kindOf(Object O) const { return Objects[O].What; }
  /// Once it is solved: some store may reach it.
  bool isStoredTo(Object O) const { return Objects[O].IsStoredTo; }
  bool hasEscaped(Object O) const { return Objects[O].HasEscaped; }

  void hold(Node In, Object Target, StridedOffset Offset = {});
  void copy(Node From, Node To);
  void move(Node From, StridedOffset By, Node To);
  void load(Node Address, Access Bytes, Node To);
  void store(Node From, Node Address, Access Bytes);
  void round(Node From, Node To);
  void write(Node Address);
  /// Stands for what some bytes hold before the program runs.
  Node initialContents(Object O, Access Bytes);

  /// Calls \p Arrived, which may add flows, for each object that the pool or a
  /// watched node comes to point to.
  void solve(llvm::function_ref<void(Node, Object)> Arrived);
  void watch(Node N) { Nodes[N].IsWatched = true; }
  std::vector<Object> objectsAt(Node N) const;

private:
  /// An object and an offset in it, by number. Zero is Anything.
  using Pointer = uint32_t;
  using Pointers = llvm::SparseBitVector<>;

  struct Edge {
    FunctionFacts::Flow::Kind What;
    Node Other;
    Access Bytes;
  };
  struct Holder {
    Pointers Held, Fresh;
    llvm::SmallVector<Edge, 1> Edges;
    uint32_t DataCount = 0;
    bool IsWatched = false, SendsCodeToPool = false;
  };
  struct Cell {
    Access Bytes;
    Node Contents;
  };
  struct Memory {
    Kind What;
    bool HasEscaped = false, IsAbsorbed = false, IsStoredTo = false;
    std::vector<Pointer> PointersTo;
    std::vector<Cell> Read, Written;
  };

  bool isData(Object O) const { return Objects[O].What >= Kind::Constant; }
  Pointer pointerTo(Object O, StridedOffset Offset);
  Pointer moved(Pointer P, StridedOffset By);
  Node cell(Object O, Access Bytes, bool IsWritten);
  void add(Node To, const Pointers &More);
  void add(Node To, Pointer P);
  void addEdge(Node From, Edge E);
  void send(Pointers Some, Edge E);
  void escape(Object O);
  void absorb(Object O);
  void limitFanOut(Node N);

  std::deque<Holder> Nodes;
  std::deque<Memory> Objects;
  std::vector<std::pair<Object, StridedOffset>> Targets;
  using OffsetKey = decltype(StridedOffset().key());
  std::map<std::pair<Object, OffsetKey>, Pointer> KnownPointers;
  std::map<std::tuple<Object, OffsetKey, uint32_t, bool>, Node> KnownCells;
  llvm::DenseSet<std::pair<Node, Node>> Copies;
  std::deque<Node> Work;
};

} // namespace sysweir

#endif
