// SPDX-License-Identifier: MIT
//
// Andersen's analysis, with byte offsets in place of fields and types.
//
// Each way of reading or writing an object has a node, and every write flows to
// the reads that it overlaps. Once an object's address reaches the pool it has
// escaped: all that it holds goes to the pool, and it may hold Anything. From
// then on Anything says as much as its address, and replaces that. So the sets
// stay small, and the limits below only make an object escape sooner.

#include "solve/pointers/PointsTo.h"
#include <numeric>

using namespace llvm;

namespace sysweir {

using Flow = FunctionFacts::Flow;

/// Offsets into one object, before they become strides, and then anywhere.
static constexpr size_t ExactOffsets = 48, StridedOffsets = 96;
/// Addresses of data in one node.
static constexpr uint32_t LargestSet = 512;
/// Addresses of functions in one node, times the edges that leave it.
static constexpr uint64_t LargestFanOut = 1 << 17;

static bool overlap(PointsTo::Access A, PointsTo::Access B) {
  auto EndsBefore = [](PointsTo::Access Low, PointsTo::Access High) {
    return !Low.Where.Stride && (!High.Where.Stride || High.Where.OnlyUp) &&
           int64_t(Low.Where.Offset) + Low.Size <= High.Where.Offset;
  };
  if (EndsBefore(A, B) || EndsBefore(B, A))
    return false;
  int64_t Period = std::gcd(A.Where.Stride, B.Where.Stride);
  if (!Period)
    return true;
  int64_t Gap = mod(int64_t(B.Where.Offset) - A.Where.Offset, Period);
  return Gap < A.Size || Period - Gap < B.Size;
}

PointsTo::PointsTo() {
  watch(addNodes(1));
  pointerTo(addObject(Kind::Variable), {});
}

PointsTo::Node PointsTo::addNodes(size_t Count) {
  Nodes.resize(Nodes.size() + Count);
  return Nodes.size() - Count;
}

PointsTo::Object PointsTo::addObject(Kind What) {
  Objects.push_back({What});
  return Objects.size() - 1;
}

PointsTo::Pointer PointsTo::pointerTo(Object O, StridedOffset Offset) {
  Memory &M = Objects[O];
  if (M.IsAbsorbed)
    return 0;
  if (O == Anything || !isData(O))
    Offset = {};
  else if (M.PointersTo.size() >= StridedOffsets &&
           !KnownPointers.count({O, Offset.key()}))
    Offset = StridedOffset::anywhere();
  auto [Known, IsNew] =
      KnownPointers.try_emplace({O, Offset.key()}, Targets.size());
  if (IsNew) {
    Targets.emplace_back(O, Offset);
    M.PointersTo.push_back(Known->second);
  }
  return Known->second;
}

/// A pointer that a loop moves on and on comes to stand for all of its steps.
PointsTo::Pointer PointsTo::moved(Pointer P, StridedOffset By) {
  auto [O, Offset] = Targets[P];
  StridedOffset Sum = Offset + By;
  if (Objects[O].PointersTo.size() >= ExactOffsets &&
      !KnownPointers.count({O, Sum.key()}))
    Sum = Offset + StridedOffset::of(0, By.Stride, By.OnlyUp) +
          StridedOffset::of(0, std::abs(int64_t(By.Offset)), By.Offset > 0);
  return pointerTo(O, Sum);
}

PointsTo::Node PointsTo::cell(Object O, Access Bytes, bool IsWritten) {
  auto [Known, IsNew] =
      KnownCells.try_emplace({O, Bytes.Where.key(), Bytes.Size, IsWritten});
  if (!IsNew)
    return Known->second;
  Node Own = Known->second = addNodes(1);
  Memory &M = Objects[O];
  (IsWritten ? M.Written : M.Read).push_back({Bytes, Own});
  for (const Cell &Other : IsWritten ? M.Read : M.Written)
    if (overlap(Bytes, Other.Bytes))
      IsWritten ? copy(Own, Other.Contents) : copy(Other.Contents, Own);
  return Own;
}

PointsTo::Node PointsTo::initialContents(Object O, Access Bytes) {
  return Objects[O].IsAbsorbed ? Pool : cell(O, Bytes, /*IsWritten=*/true);
}

void PointsTo::add(Node To, const Pointers &More) {
  Holder &H = Nodes[To];
  Pointers New;
  New.intersectWithComplement(More, H.Held);
  if (New.empty())
    return;
  if (H.Fresh.empty())
    Work.push_back(To);
  H.Fresh |= New;
  H.Held |= New;
}

void PointsTo::add(Node To, Pointer P) {
  Holder &H = Nodes[To];
  if (!H.Held.test_and_set(P))
    return;
  if (H.Fresh.empty())
    Work.push_back(To);
  H.Fresh.set(P);
}

void PointsTo::hold(Node In, Object Target, StridedOffset Offset) {
  add(In, pointerTo(Target, Offset));
}

void PointsTo::addEdge(Node From, Edge E) {
  if (From != Pool) {
    Nodes[From].Edges.push_back(E);
    limitFanOut(From);
    // A copy needs no walk, and so may come in the middle of one.
    if (E.What == Flow::Copy)
      add(E.Other, Nodes[From].Held);
    else
      send(Nodes[From].Held, E);
  } else if (E.What == Flow::Store) {
    copy(E.Other, Pool);
  } else if (E.What < Flow::Store) {
    add(E.Other, Anything);
  }
}

void PointsTo::copy(Node From, Node To) {
  if (From != To && Copies.insert({From, To}).second)
    addEdge(From, {Flow::Copy, To});
}

void PointsTo::move(Node From, StridedOffset By, Node To) {
  addEdge(From, {Flow::Move, To, {By}});
}

void PointsTo::load(Node Address, Access Bytes, Node To) {
  addEdge(Address, {Flow::Load, To, Bytes});
}

void PointsTo::store(Node From, Node Address, Access Bytes) {
  addEdge(Address, {Flow::Store, From, Bytes});
}

void PointsTo::round(Node From, Node To) { addEdge(From, {Flow::Round, To}); }

void PointsTo::write(Node Address) { addEdge(Address, {Flow::Write}); }

/// By value, since the node that holds \p Some may get more meanwhile.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
void PointsTo::send(Pointers Some, Edge E) {
  for (Pointer P : Some) {
    auto [O, Offset] = Targets[P];
    Access Bytes = {Offset + E.Bytes.Where, E.Bytes.Size};
    Objects[O].IsStoredTo |= E.What == Flow::Store || E.What == Flow::Write;
    if (kindOf(O) == Kind::Tag || E.What > Flow::Store) {
      if (kindOf(O) == Kind::Tag &&
          (E.What == Flow::Move || E.What == Flow::Round))
        add(E.Other, P);
    } else if (O == Anything || !isData(O) || Objects[O].IsAbsorbed) {
      addEdge(Pool, E);
      // The offset may be a flag, which comes off again before the call.
      if (E.What == Flow::Move && !isData(O))
        add(E.Other, P);
    } else if (E.What == Flow::Move) {
      add(E.Other, moved(P, E.Bytes.Where));
    } else if (E.What == Flow::Load) {
      copy(cell(O, Bytes, /*IsWritten=*/false), E.Other);
    } else if (Objects[O].What == Kind::Variable) {
      copy(E.Other, cell(O, Bytes, /*IsWritten=*/true));
    }
  }
}

/// A constant stays as it is, so those who know its address go on using that.
void PointsTo::escape(Object O) {
  if (std::exchange(Objects[O].HasEscaped, true))
    return;
  Access Whole = {StridedOffset::anywhere(), 1};
  copy(cell(O, Whole, /*IsWritten=*/false), Pool);
  if (Objects[O].What == Kind::Variable)
    absorb(O);
}

void PointsTo::absorb(Object O) {
  if (std::exchange(Objects[O].IsAbsorbed, true))
    return;
  escape(O);
  add(cell(O, {StridedOffset::anywhere(), 1}, /*IsWritten=*/true), Anything);
}

/// Were each of many callers of one long table to keep all of its functions,
/// the cost would be quadratic. In the pool they cost each caller one edge.
void PointsTo::limitFanOut(Node N) {
  Holder &H = Nodes[N];
  if (H.Held.count() * H.Edges.size() <= LargestFanOut)
    return;
  Pointers Functions;
  for (Pointer P : H.Held)
    if (kindOf(Targets[P].first) == Kind::Code)
      Functions.set(P);
  if (Functions.count() * H.Edges.size() <= LargestFanOut)
    return;
  add(Pool, Functions);
  add(N, Anything);
  H.Held.intersectWithComplement(Functions);
  H.Fresh.intersectWithComplement(Functions);
  H.SendsCodeToPool = true;
}

void PointsTo::solve(function_ref<void(Node, Object)> Arrived) {
  while (!Work.empty()) {
    Node N = Work.front();
    Work.pop_front();
    limitFanOut(N);
    Holder &H = Nodes[N];
    Pointers Fresh;
    for (Pointer P : std::exchange(H.Fresh, {})) {
      Object O = Targets[P].first;
      if (O != Anything && isData(O) && !Objects[O].IsAbsorbed) {
        if (N == Pool)
          escape(O);
        else if (++H.DataCount > LargestSet)
          absorb(O);
      }
      if (H.SendsCodeToPool && kindOf(O) == Kind::Code) {
        add(Pool, P);
        H.Held.reset(P);
      } else if (Objects[O].IsAbsorbed)
        add(N, Anything);
      else
        Fresh.set(P);
    }

    for (size_t I = 0, Count = H.Edges.size(); I < Count; ++I) {
      if (H.Edges[I].What == Flow::Copy)
        add(H.Edges[I].Other, Fresh);
      else
        send(Fresh, H.Edges[I]);
    }
    if (H.IsWatched)
      for (Pointer P : Fresh)
        Arrived(N, Targets[P].first);
  }
}

std::vector<PointsTo::Object> PointsTo::objectsAt(Node N) const {
  std::vector<Object> Found;
  for (Pointer P : Nodes[N].Held)
    Found.push_back(Targets[P].first);
  sort(Found);
  Found.erase(unique(Found), Found.end());
  return Found;
}

} // namespace sysweir
