// SPDX-License-Identifier: MIT
//
// A stock libc's routines have no names once it is stripped. They are known by
// the layout of the request that they read, and by another call that they make.

#include "solve/values/Broadcasts.h"
#include "runtime/Go.h"
#include "runtime/Libc.h"
#include "runtime/Musl.h"

using namespace llvm;

namespace sysweir {

using libc::RequestLayout;

static std::optional<RequestLayout> requestAt(const Node &N, uint64_t Site) {
  constexpr uint64_t LookBack = 64;
  struct Term {
    unsigned Base;
    int64_t Offset;
    bool IsLoaded;
  };
  constexpr unsigned Number = 0;
  unsigned Unknowns = Number;
  std::array<Term, RegCount> Terms;
  for (Term &T : Terms)
    T = {++Unknowns, 0, false};
  auto Read = [&](Operand O) {
    return O.Register == NoReg ? Term{Number, O.Immediate, false}
                               : Terms[O.Register];
  };

  const Target &Machine = N.In->File->machine();
  for (uint64_t At = Site - LookBack; At != Site; ++At) {
    for (const Operation &Step :
         N.Body->hasInstructionAt(At) ? Machine.effects(At) : Effects()) {
      if (Step.To == NoReg)
        continue;
      Term A = Read(Step.A), B = Read(Step.B);
      bool Keeps = is_contained({Operation::Copy, Operation::ZeroExtend,
                                 Operation::SignExtend},
                                Step.What) ||
                   (Step.What == Operation::Multiply && Step.B.Immediate == 1);
      // A loaded word that serves as a pointer is a new base.
      if (A.IsLoaded && Step.What == Operation::Add)
        A = Terms[Step.A.Register] = {++Unknowns, 0, false};
      // AArch64 moves a register as zero or'ed with it, shifted by nothing.
      if (Step.What == Operation::Or && Step.A.Register == NoReg && !A.Offset)
        A = B;
      else if (Step.What == Operation::Add && B.Base == Number && !B.IsLoaded)
        A.Offset += B.Offset;
      else if (Step.What == Operation::Load && !A.IsLoaded)
        A.IsLoaded = true;
      else if (!Keeps)
        A = {++Unknowns, 0, false};
      Terms[Step.To] = A;
    }
  }

  const CallingConvention &ABI = Machine.convention();
  const Reg Used[] = {ABI.SyscallNumber, ABI.Arguments[0], ABI.Arguments[1],
                      ABI.Arguments[2]};
  RequestLayout Offsets;
  for (auto [Offset, R] : zip_equal(Offsets, Used)) {
    if (!Terms[R].IsLoaded || Terms[R].Base != Terms[Used[0]].Base)
      return std::nullopt;
    Offset = Terms[R].Offset;
  }
  return Offsets;
}

static bool makes(const CallGraph &Graph, NodeId Id, StringRef Name) {
  const Node &N = Graph[Id];
  uint64_t Number = *syscallNumber(N.In->object().image().arch(), Name);
  const Evaluation &Known = Graph[Id].function().under({});
  return any_of(N.Body->Sites, [&](uint64_t Site) {
    const Choices *Set =
        Known.valueAt(Site, N.In->File->machine().convention().SyscallNumber);
    return Set && is_contained(Set->Constants, Number);
  });
}

/// Without symbols, a routine that ends in a call which seems to return, such
/// as that of __stack_chk_fail, runs on into the next one.
static bool isOfALaterRoutine(const CallGraph &Graph, Location Where) {
  const Node &N = Graph[Where.Node];
  return any_of(Graph.nodes(), [&](const Node &Other) {
    return Other.In == N.In && Other.Body &&
           Other.Body->Entry > N.Body->Entry && Other.Body->Entry <= Where.At &&
           is_contained(Other.Body->Sites, Where.At);
  });
}

/// A compiler may build __setxid's request in a vector register, where no field
/// can be followed. Only __setxid itself moves four arguments there.
static bool packsItsArguments(const Node &N) {
  const Target &Machine = N.In->File->machine();
  uint64_t Written = 0, Packed = 0;
  for (uint64_t At = N.Body->Entry;
       Machine.decode(At).What == Instruction::Plain;
       At += Machine.decode(At).Size) {
    Packed |= Machine.hiddenInputs(At) & ~Written;
    for (const Operation &Step : Machine.effects(At))
      Written |= Step.To == NoReg ? 0 : regBit(Step.To);
  }
  return all_of(ArrayRef(Machine.convention().Arguments).take_front(4),
                [&](Reg R) { return Packed & regBit(R); });
}

/// For a number that is unknown at \p Where: the further definitions that it
/// has, or none if it is no such repetition.
static std::optional<std::vector<ReachingDef>>
explainBroadcast(const CallGraph &Graph, Location Where) {
  const Node &N = Graph[Where.Node];
  if (!N.Body)
    return std::nullopt;
  const Module &File = N.module();
  auto Repeating = [&](ReachingDef::Repetition What) {
    return std::vector{ReachingDef{Where, {}, {}, false, What}};
  };
  // Go's doAllThreadsSyscall makes the call itself first.
  if (File.symbolMap().isGo(N.entry()) &&
      File.describe(N.entry()) == go::RepeatsSyscall)
    return Repeating(ReachingDef::AnyCall);
  if (!is_contained(N.Body->Sites, Where.At))
    return std::nullopt;

  auto Is = [&](const libc::Setxid &Known) {
    return !File.hasFacts() && requestAt(N, Where.At) == Known.Request &&
           makes(Graph, N.Id, Known.AlsoMakes);
  };
  // glibc's __nptl_setxid and its signal handler. Each of their users has a
  // site of its own for the same call, for a process with one thread.
  if (Is(libc::GlibcSetxid))
    return Repeating(ReachingDef::IdCall);
  if (!Is(libc::MuslSetxid) && !N.is(musl::ReceivesNumber))
    return std::nullopt;

  // musl's do_setxid. __setxid passes it on, with the request second.
  std::vector<ReachingDef> Numbers;
  if (isOfALaterRoutine(Graph, Where))
    return Numbers;
  for (uint32_t Index : N.Incoming) {
    Location At = Graph.edge(Index).From;
    const Node &Sender = Graph[At.Node];
    bool IsNamed = Sender.is(musl::SendsNumber);
    if (!Sender.Body || IsNamed != File.hasFacts())
      return std::nullopt;
    const auto &Arguments = File.machine().convention().Arguments;
    const Choices *Field =
        IsNamed ? nullptr
                : Sender.function().fieldAtCallAfter(
                      At.At, Arguments[1], libc::MuslSetxid.Request.front());
    append_range(Numbers,
                 IsNamed || (!Field && packsItsArguments(Sender))
                     ? reachingDefsOfArgument(Graph, Sender.Id, Arguments[0])
                     : reachingDefsOf(Graph, At, Field));
  }
  return Numbers;
}

std::vector<ReachingDef> numbersAt(const CallGraph &Graph, Location Site) {
  std::vector<ReachingDef> All;
  Reg Number = Graph[Site.Node].module().machine().convention().SyscallNumber;
  for (const ReachingDef &By : reachingDefsAt(Graph, Site, Number)) {
    auto Repeated = By.Value ? std::nullopt : explainBroadcast(Graph, By.Where);
    append_range(All, Repeated.value_or(std::vector{By}));
  }
  return All;
}

} // namespace sysweir
