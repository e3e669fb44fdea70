// SPDX-License-Identifier: MIT
//
// Follows paths whose returns match their calls. Only a frame that the thread
// is in already may return to an unknown caller; a new call is stepped over. A
// longjmp leads to a setjmp in such a frame, or to one that is still to come.

#include "solve/order/Region.h"
#include "runtime/Musl.h"

using namespace llvm;

namespace sysweir {

using Point = FlowGraph::Point;
using PointId = FlowGraph::PointId;
using CloneId = FlowGraph::CloneId;

Regions::Regions(const FlowGraph &Graph, const Order &Ever)
    : Graph(Graph), Ever(Ever), Callers(Graph.Clones.size()),
      Setjmps(Graph.Clones.size()), Landings(Graph.Clones.size()) {
  for (auto [Id, N] : enumerate(Graph.Points))
    if (N.What == Point::Call)
      for (CloneId Callee : N.Choices)
        Callers[Callee].push_back(Id);
  for (const auto &[Address, Some] : Graph.Landings)
    for (PointId Id : Some)
      Landings[Graph.Points[Id].Clone].push_back(Id);

  SetVector<CloneId> Saving(Graph.Setjmps.begin(), Graph.Setjmps.end());
  for (size_t I = 0; I < Saving.size(); ++I) {
    for (PointId Call : Callers[Saving[I]]) {
      CloneId Caller = Graph.Points[Call].Clone;
      const Node *Code = Graph.Clones[Caller].Code;
      Setjmps[Caller].push_back(Call);
      // It has returned by the time of the longjmp, and then returns again.
      if (!Code || !Code->Body->hasFactsAt(Graph.Points[Call].Address))
        Saving.insert(Caller);
    }
  }
}

class Regions::Walk {
public:
  Walk(const Regions &Of, const Region *Before)
      : Of(Of), Graph(Of.Graph), Before(Before),
        Out{BitVector(Graph.Points.size()), BitVector(Graph.Points.size()),
            BitVector(Graph.Clones.size())},
        Seen(2 * Graph.Points.size()), Touched(2 * Graph.Clones.size()) {}

  void enter(CloneId Clone) { add(Graph.Clones[Clone].Entry, false); }
  void resumeAfter(const Point &N);
  Region finish();

private:
  /// With \p IsOld, it is in a frame that the thread is in already.
  void add(PointId Id, bool IsOld) {
    if (!Seen.test(2 * Id + IsOld))
      Work.emplace_back(Id, IsOld);
    Seen.set(2 * Id + IsOld);
  }
  void touch(CloneId Clone, bool IsOld);
  void addStack(CloneId Innermost);
  void jump();
  void visit(PointId Id, bool IsOld);

  const Regions &Of;
  const FlowGraph &Graph;
  const Region *Before;
  Region Out;
  BitVector Seen, Touched;
  std::vector<std::pair<PointId, bool>> Work;
  bool HasJumped = false;
};

/// A handler may send the thread to a label of the function that it is in.
void Regions::Walk::touch(CloneId Clone, bool IsOld) {
  if (Touched.test(2 * Clone + IsOld))
    return;
  Touched.set(2 * Clone + IsOld);
  if (IsOld)
    addStack(Clone);
  for (PointId Id : Of.Landings[Clone])
    add(Id, IsOld);
}

void Regions::Walk::addStack(CloneId Innermost) {
  for (SmallVector<CloneId> Stack = {Innermost}; !Stack.empty();) {
    CloneId Clone = Stack.pop_back_val();
    if (Out.Entered.test(Clone))
      continue;
    Out.Entered.set(Clone);
    for (PointId Call : Of.Callers[Clone]) {
      if (Before->Calls.test(Call)) {
        Out.Calls.set(Call);
        Stack.push_back(Graph.Points[Call].Clone);
      }
    }
  }
}

void Regions::Walk::resumeAfter(const Point &N) {
  touch(N.Clone, true);
  for (PointId Next : N.Successors)
    add(Next, true);
}

void Regions::Walk::jump() {
  // Without facts, nothing tells which frames a longjmp may arrive in.
  bool GoesAnywhere = !Graph.Resumptions.empty();
  for (PointId Id : Graph.Resumptions)
    add(Id, Before);
  for (CloneId Clone = 0; Before && Clone < Graph.Clones.size(); ++Clone)
    if (GoesAnywhere || Out.Entered.test(Clone))
      for (PointId Call : Of.Setjmps[Clone])
        add(Call, true);
}

void Regions::Walk::visit(PointId Id, bool IsOld) {
  const Point &N = Graph.Points[Id];
  Out.Runs.set(Id);
  touch(N.Clone, IsOld);
  bool GoesOn = N.What == Point::Plain ||
                (N.What == Point::Syscall && !N.Choices.empty());
  if (N.What == Point::Call) {
    Out.Calls.set(Id);
    bool MayLand = !Graph.Landings.empty() || !Graph.Resumptions.empty();
    for (CloneId Callee : N.Choices) {
      enter(Callee);
      // From a landing it may return even if it never does from its entry.
      GoesOn |= Of.Ever.mayReturn(Graph.Clones[Callee].Entry) || MayLand;
      if (N.Unwind && (MayLand || Of.Ever.mayThrow(Graph.Clones[Callee].Entry)))
        add(N.Unwind, IsOld);
    }
  } else if (N.What == Point::Return && IsOld) {
    for (PointId Call : Of.Callers[N.Clone])
      if (Before->Calls.test(Call))
        resumeAfter(Graph.Points[Call]);
  } else if (N.What == Point::Throw && IsOld) {
    for (PointId Call : Of.Callers[N.Clone])
      if (Before->Calls.test(Call) && Graph.Points[Call].Unwind)
        add(Graph.Points[Call].Unwind, true);
  } else if (N.What == Point::LongJump && !std::exchange(HasJumped, true)) {
    jump();
  }
  for (PointId Next : GoesOn ? ArrayRef(N.Successors) : std::nullopt)
    add(Next, IsOld);
}

Region Regions::Walk::finish() {
  while (!Work.empty()) {
    auto [Id, IsOld] = Work.back();
    Work.pop_back();
    visit(Id, IsOld);
  }
  return std::move(Out);
}

Region Regions::below(CloneId Root) const {
  Walk Down(*this, nullptr);
  Down.enter(Root);
  return Down.finish();
}

Region Regions::after(const Region &Before, ArrayRef<PointId> Syscalls) const {
  Walk On(*this, &Before);
  for (PointId Id : Syscalls)
    On.resumeAfter(Graph.Points[Id]);
  if (Graph.LoneHandler)
    On.enter(*Graph.LoneHandler);
  return On.finish();
}

} // namespace sysweir
