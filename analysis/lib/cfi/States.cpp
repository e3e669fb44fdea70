// SPDX-License-Identifier: MIT
//
// Works out which state x28 must hold before each instruction.
//
// A point is the moment before an instruction, or a function's return. Points
// that control passes between with x28 untouched are joined, and each set of
// them is a state. An update derives one state from another. A patch and a
// system call can lead to any, so the states that no update leads to are roots,
// which the kernel chooses. Nothing is taken on trust from the compiler: if two
// updates lead to one state, or one depends on itself, the link fails.
//
// All that an indirect call may reach is entered in one state and returns in
// one. That is a class. The unwinder enters every landing pad in one state too.

#include "cfi/Plan.h"
#include "runtime/Unwinder.h"
#include "sysweir/Errors.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/MapVector.h"

using namespace llvm;

namespace sysweir::cfi {
namespace {

using Point = unsigned;

class Solver {
public:
  Solver(const Subject &S, const FirstLinks &Links) : S(S), Links(Links) {}
  Expected<CfiPlan> run();

private:
  Point fresh() {
    Joined.grow(++PointCount);
    return PointCount - 1;
  }
  template <typename KeyT> Point pointOf(DenseMap<KeyT, Point> &In, KeyT Key) {
    auto [Known, IsNew] = In.try_emplace(Key);
    return IsNew ? Known->second = fresh() : Known->second;
  }
  Point before(uint64_t Address) { return pointOf(Befores, Address); }
  Point exitOf(const Node *F) { return pointOf(Exits, F); }
  uint32_t word(uint64_t Address) const {
    auto Edit = Links.Edits.find(Address);
    return Edit == Links.Edits.end() ? S.word(Address) : Edit->second;
  }

  Point addCode(Range Code);
  void bind(Point Call, Point Return, const Node *Callee);
  Point addCall(const Node &F, const Block &B, Point Call);
  void addFunction(const Node &F);
  void addPool();

  Error numberStates();
  uint32_t stateOf(Point P) const { return Numbers[Joined[P]]; }
  uint32_t stateBefore(uint64_t Address) const {
    return stateOf(Befores.at(Address));
  }
  void addRanges();
  void addPatches(ArrayRef<Patch> Patches);
  void addClasses();

  const Subject &S;
  const FirstLinks &Links;
  IntEqClasses Joined;
  unsigned PointCount = 0;
  DenseMap<uint64_t, Point> Befores;
  DenseMap<const Node *, Point> Exits;
  Point PoolEntry = fresh(), PoolExit = fresh(), SetjmpExit = fresh(),
        PadEntry = fresh();

  /// By address. The first is sorted once it is whole.
  std::vector<uint64_t> Instructions;
  std::set<uint64_t> Updates, IndirectCalls;
  std::map<uint64_t, Point> AfterSites;

  /// The state of each set of points.
  std::vector<uint32_t> Numbers;
  CfiPlan Out;
};

/// Returns the point after the last instruction, unless that is a call.
Point Solver::addCode(Range Code) {
  Point Last = before(Code.Begin);
  for (uint64_t Address : addressesIn(Code)) {
    Instructions.push_back(Address);
    Joined.join(Last, before(Address));
    if (isUpdate(word(Address)))
      Updates.insert(Address);
    else if (word(Address) != ApplyPatch)
      continue;
    Last = before(Address + WordSize);
  }
  return Last;
}

void Solver::bind(Point Call, Point Return, const Node *Callee) {
  if (!S.Functions.contains(Callee))
    return;
  Joined.join(Call, before(Callee->entry()));
  Joined.join(Return, exitOf(Callee));
}

/// Returns the point to which the callee returns.
Point Solver::addCall(const Node &F, const Block &B, Point Call) {
  if (S.word(B.Last) == ForeignCall)
    return Call;
  if (!S.Live.calleeAt(F, B))
    IndirectCalls.insert(B.Last);
  Point Return = fresh();
  Callees Reached = S.Targets.of(F, B);
  for (const Node *Callee : Reached.Named)
    bind(Call, Return, Callee);
  if (Reached.IncludesPool) {
    Joined.join(Call, PoolEntry);
    Joined.join(Return, PoolExit);
  }
  return Return;
}

void Solver::addFunction(const Node &F) {
  if (F.is(musl::Setjmp))
    Joined.join(exitOf(&F), SetjmpExit);
  if (F.is(musl::Longjmp)) {
    Joined.join(addCode(S.codeOf(F, F.blocks()[0])), SetjmpExit);
    return;
  }

  if (F.is(unwinder::Resumes)) {
    Joined.join(addCode(S.codeOf(F, F.blocks()[0])), PadEntry);
    return;
  }
  for (const Xref &L : F.Body->xrefsFrom(Xref::Nowhere))
    if (L.What == Xref::Pad && F.Body->hasInstructionAt(L.To))
      Joined.join(before(L.To), PadEntry);

  SmallVector<Point> Entries;
  for (const Block &B : F.blocks())
    Entries.push_back(B.Code.Begin ? before(B.Code.Begin) : fresh());
  for (auto [B, Entry] : zip_equal(F.blocks(), Entries)) {
    Point End = B.Code.Begin ? addCode(S.codeOf(F, B)) : Entry;
    if (B.isCall())
      End = addCall(F, B, End);
    else if (B.What == Block::Syscall)
      End = AfterSites.try_emplace(B.Last, fresh()).first->second;

    if (B.What == Block::Return || B.What == Block::TailCall)
      Joined.join(End, exitOf(&F));
    for (uint32_t Next : B.Successors)
      Joined.join(End, Entries[Next]);
  }
}

/// The kernel calls a handler as the pool is called, and it returns to a
/// restorer.
void Solver::addPool() {
  for (const Node *F : S.Targets.withUnknownCallers()) {
    if (is_contained(S.Graph.Restorers, F))
      Joined.join(PoolExit, before(F->entry()));
    else
      bind(PoolEntry, PoolExit, F);
  }
}

/// Gives parents lower numbers than their children.
Error Solver::numberStates() {
  auto Unjustified = [&](uint64_t Address) {
    return failure("no patch justifies the state at " +
                   S.File.describe(Address) +
                   ": link assembly that jumps into or out of compiled code "
                   "with -fsysweir=flow");
  };
  std::vector<uint64_t> UpdateInto(Joined.getNumClasses());
  for (uint64_t Address : Updates)
    if (std::exchange(UpdateInto[Joined[Befores.at(Address + WordSize)]],
                      Address))
      return Unjustified(Address);

  std::vector<sfp_state> &States = Out.Policy.States;
  constexpr uint32_t Unseen = SFP_NO_STATE, Pending = Unseen - 1;
  Numbers.assign(UpdateInto.size(), Unseen);
  DenseMap<uint32_t, uint16_t> LastSalt;
  auto Derive = [&](uint64_t Address) {
    sfp_state State{stateBefore(Address), SFP_STATE_SALTED, 0};
    if (word(Address) == SiblingUpdate) {
      State.kind = SFP_STATE_SIBLING;
    } else if (word(Address - WordSize) == Salt) {
      State.salt = ++LastSalt[State.parent];
      Out.Edits[Address - WordSize] = Salt | State.salt << SaltShift;
    }
    return State;
  };

  for (unsigned First = 0; First < Numbers.size(); ++First) {
    SmallVector<unsigned> Chain;
    for (unsigned Set = First; Numbers[Set] == Unseen;) {
      Numbers[Set] = Pending;
      Chain.push_back(Set);
      uint64_t Address = UpdateInto[Set];
      if (!Address)
        break;
      Set = Joined[Befores.at(Address)];
      if (Numbers[Set] == Pending)
        return Unjustified(Address);
    }
    for (unsigned Set : reverse(Chain)) {
      Numbers[Set] = States.size();
      States.push_back(UpdateInto[Set] ? Derive(UpdateInto[Set]) : sfp_state{});
    }
  }
  return Error::success();
}

void Solver::addRanges() {
  sort(Instructions);
  Instructions.erase(unique(Instructions), Instructions.end());
  std::vector<sfp_range> &Ranges = Out.Policy.Ranges;
  for (auto [Index, Address] : enumerate(Instructions)) {
    if (Ranges.empty() || Ranges.back().state != stateBefore(Address))
      Ranges.push_back({uint32_t(Address), stateBefore(Address)});
    if (Index + 1 == Instructions.size() ||
        Instructions[Index + 1] != Address + WordSize)
      Ranges.push_back({uint32_t(Address + WordSize), SFP_NO_STATE});
  }
}

/// Patches between the same two states share a slot.
void Solver::addPatches(ArrayRef<Patch> Patches) {
  CfiPolicy &P = Out.Policy;
  auto Between = [&](const Patch &Each) {
    return sfp_patch{stateBefore(Each.Address),
                     stateBefore(Each.Address + WordSize)};
  };
  for (const Patch &Each : Patches) {
    if (auto Link = Links.Numbers.find(Each.Address - LoadSize);
        Link != Links.Numbers.end()) {
      Out.Slots.push_back(
          {Link->first, CfiPolicy::offsetOfLink(P.Links.size()), true});
      P.Links.push_back({Between(Each), Link->second, 0});
    }
  }
  DenseMap<std::pair<uint32_t, uint32_t>, size_t> Shared;
  for (const Patch &Each : Patches) {
    if (Links.Numbers.contains(Each.Address - LoadSize))
      continue;
    sfp_patch Value = Between(Each);
    auto [Slot, IsNew] =
        Shared.try_emplace({Value.from, Value.to}, P.Patches.size());
    if (IsNew)
      P.Patches.push_back(Value);
    for (uint64_t Load : Each.Loads)
      Out.Slots.push_back({Load, P.offsetOfPatch(Slot->second), false});
  }
}

void Solver::addClasses() {
  MapVector<uint32_t, sfp_class> Classes;
  for (const Node *F : S.Targets.all())
    if (S.Functions.contains(F) && !is_contained(S.Graph.Restorers, F))
      ++Classes[stateBefore(F->entry())].targets;
  for (uint64_t Call : IndirectCalls)
    if (auto *Class = Classes.find(stateBefore(Call)); Class != Classes.end())
      ++Class->second.calls;
  append_range(Out.Policy.Classes, make_second_range(Classes));
  sort(Out.Policy.Classes, [](auto A, auto B) {
    return std::tie(A.targets, A.calls) > std::tie(B.targets, B.calls);
  });
}

Expected<CfiPlan> Solver::run() {
  for (const Node *F : S.Functions)
    addFunction(*F);
  addPool();
  Joined.compress();
  auto Patches = findPatches(S);
  if (!Patches)
    return Patches.takeError();
  // The rest of longjmp and of the unwinder's last step is not followed.
  erase_if(*Patches,
           [&](const Patch &P) { return !Befores.contains(P.Address); });

  Out.Edits = Links.Edits;
  if (Error E = numberStates())
    return std::move(E);
  addRanges();
  addPatches(*Patches);
  addClasses();
  Out.Policy.HandlerState = stateOf(PoolEntry);
  for (auto [Site, After] : AfterSites)
    Out.Policy.Sites.push_back(
        {uint32_t(Site), stateBefore(Site), stateOf(After),
         Links.UnlinkedSites.contains(Site) ? SFP_SITE_UNLINKED : 0});
  return std::move(Out);
}

} // namespace

Expected<CfiPlan> solveStates(const Subject &S, const FirstLinks &Links) {
  return Solver(S, Links).run();
}

} // namespace sysweir::cfi
