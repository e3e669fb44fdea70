// SPDX-License-Identifier: MIT
//
// libc's routines have no names once it is stripped. They are known by the
// layout of the request that they read, and by another call that they make.

#include "solve/stock/Broadcasts.h"
#include "runtime/Go.h"
#include "runtime/Libc.h"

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
  const Evaluation &Known = Graph.functionOf(Id).under({});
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

std::optional<std::vector<ReachingDef>> explainBroadcast(const CallGraph &Graph,
                                                         Location Where) {
  const Node &N = Graph[Where.Node];
  if (!N.Body)
    return std::nullopt;
  // Go's doAllThreadsSyscall makes the call itself first.
  if (N.In->File->symbolMap().isGo(N.Body->Entry) &&
      N.In->File->describe(N.Body->Entry) == go::RepeatsSyscall)
    return std::vector<ReachingDef>();
  if (!is_contained(N.Body->Sites, Where.At))
    return std::nullopt;

  std::optional<RequestLayout> Request = requestAt(N, Where.At);
  // glibc's __nptl_setxid and its signal handler. Each of their users has a
  // site of its own for the same call, for a process with one thread.
  if (Request == libc::GlibcSetxid.Request &&
      makes(Graph, Where.Node, libc::GlibcSetxid.AlsoMakes))
    return std::vector<ReachingDef>();
  if (Request != libc::MuslSetxid.Request ||
      !makes(Graph, Where.Node, libc::MuslSetxid.AlsoMakes))
    return std::nullopt;

  // musl's do_setxid. __setxid passes it on, with the request second.
  std::vector<ReachingDef> Numbers;
  if (isOfALaterRoutine(Graph, Where))
    return Numbers;
  for (uint32_t Index : N.Incoming) {
    Location Sender = Graph.edge(Index).From;
    if (!Graph[Sender.Node].Body)
      return std::nullopt;
    LazyFunction &Lifted = Graph.functionOf(Sender.Node);
    const std::array<Reg, 6> &Arguments = Lifted.convention().Arguments;
    const Choices *Field =
        Lifted.fieldAtCallAfter(Sender.At, Arguments[1], Request->front());
    append_range(Numbers,
                 !Field && packsItsArguments(Graph[Sender.Node])
                     ? reachingDefsOfArgument(Graph, Sender.Node, Arguments[0])
                     : reachingDefsOf(Graph, Sender, Field));
  }
  return Numbers;
}

} // namespace sysweir
