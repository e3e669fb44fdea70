// SPDX-License-Identifier: MIT
//
// Looks at all code that the compiler does not vouch for: wherever it returns,
// the stack pointer and the return address must be those it was called with.
// Coroutines, retpolines and home-made longjmps fail that. Nor is such code
// trusted to restore the callee-saved registers.
//
// Our libc's longjmp and setjmp are known by name. In stock code, any jump that
// has lost track of the stack pointer counts as the one, and any routine that
// reads its return address as the other. That covers its unwinder, and libc's
// switching of contexts.

#include "solve/order/StackCheck.h"
#include "runtime/Libc.h"
#include "runtime/Unwinder.h"

using namespace llvm;

namespace sysweir {
namespace {

/// Follows a function to its exits, through the cold parts that it jumps to.
class Walk {
public:
  struct Exit {
    const Node &In;
    const Block &B;
    const MachineState &S;
    /// Null unless it is a direct tail call.
    const Node *Callee;
    /// Where control left the function that the walk began in.
    uint64_t Blame;
  };

  Walk(const CallGraph &Graph, const Node &Root)
      : Graph(Graph), Root(Root), ABI(Root.function().convention()) {}
  void run(uint64_t At, function_ref<void(const Exit &)> Visit);
  bool isAsOnEntry(const MachineState &S);

  ValueDomain Domain;
  bool ReadsReturnAddress = false, EditsContext = false;
  /// It follows its first argument, which for a signal handler is a number.
  bool TakesPointer = false;

private:
  void observe(const Operation &Step, const MachineState &S);

  const CallGraph &Graph;
  const Node &Root;
  const CallingConvention &ABI;
  bool IsAtSavedStack = false, IsAtFirstArgument = false;
  /// Assembly that aligns its frame keeps the old stack pointer in it.
  bool ParksStackPointer = false;
};

bool Walk::isAsOnEntry(const MachineState &S) {
  const MachineState::Slot *Stacked = S.slotAt(ABI.EntryStackOffset);
  return S[Operand::reg(ABI.StackPointer)] ==
             Value::frame(ABI.EntryStackOffset) &&
         (ABI.ReturnAddress == StackedReturnAddress && Stacked
              ? Stacked->Held
              : S.Registers[ABI.ReturnAddress]) ==
             ValueDomain::entryRegister(ABI.ReturnAddress);
}

void Walk::observe(const Operation &Step, const MachineState &S) {
  constexpr uint64_t LongestStruct = 2048;
  bool IsStore = Step.To == NoReg;
  if (!(IsStore ? S[Step.A].isOnStack() : Step.To == ABI.ReturnAddress))
    ReadsReturnAddress |= is_contained(
        {S[Step.A], S[Step.B]}, ValueDomain::entryRegister(ABI.ReturnAddress));
  EditsContext |= IsStore && IsAtSavedStack;
  ParksStackPointer |= Step.What == Operation::Store && S[Step.A].isOnStack() &&
                       S[Step.B].What == Value::Frame &&
                       S.Registers[ABI.StackPointer].What != Value::Frame;
  bool UsesFirstArgument =
      S[Step.A] == ValueDomain::entryRegister(ABI.Arguments[0]);
  TakesPointer |=
      Step.What == Operation::Load && (IsAtFirstArgument || UsesFirstArgument);
  IsAtFirstArgument =
      Step.What == Operation::Add && UsesFirstArgument &&
      S[Step.B].constant().value_or(LongestStruct) < LongestStruct;
  if (Step.What == Operation::Add)
    IsAtSavedStack =
        S[Step.A] == ValueDomain::entryRegister(ABI.Arguments[2]) &&
        libc::isSavedStack(Root.module().image().arch(),
                           S[Step.B].constant().value_or(0));
  else if (Step.What == Operation::Load || IsStore)
    IsAtSavedStack = false;
}

void Walk::run(uint64_t From, function_ref<void(const Exit &)> Visit) {
  struct Part {
    const Node *In;
    uint32_t Start;
    MachineState Entry;
    uint64_t Blame;
  };
  DenseSet<std::pair<NodeId, uint32_t>> Seen;
  for (std::vector<Part> Work =
           {{&Root, Root.function().blockAt(From).value_or(0),
             Interpreter(Root.function(), Domain).entryState(), 0}};
       !Work.empty();) {
    auto [In, Start, Entry, Blame] = Work.back();
    Work.pop_back();
    if (Seen.contains({In->Id, Start}))
      continue;
    Interpreter Runner(In->function(), Domain);
    // Assembly knows which registers its own subroutines leave alone.
    Runner.CallsKeepStackPointer = true;
    Runner.Observer = [&](auto &Step, auto &S) {
      observe(Step, S);
      Runner.FrameHoldsStackPointer = ParksStackPointer;
    };
    auto States = Runner.solve(Interpreter::Paths::Certain, Entry, Start);
    for (auto [Number, B, S] : enumerate(In->blocks(), States)) {
      if (!S || !Seen.insert({In->Id, Number}).second ||
          !is_contained({Block::Return, Block::TailCall, Block::IndirectJump},
                        B.What))
        continue;
      Runner.execute(B, *S);
      uint64_t At = Blame ? Blame : B.Last;
      SmallVector<const Edge *, 1> Jumps = Graph.callsAt(*In, B);
      if (Jumps.empty())
        Visit({*In, B, *S, nullptr, At});
      for (const Edge *E : Jumps) {
        const Node &To = Graph[E->To];
        // Assembly jumps past a prologue that it has already run itself.
        bool IsLabel = To.module().facts().sizedFunctionAt(E->At) &&
                       !To.module().startsFunction(E->At);
        if (!E->IsInside &&
            (To.Body->Compiled || (!IsLabel && isAsOnEntry(*S))))
          Visit({*In, B, *S, &To, At});
        // Else it is what AArch64 keeps of a call to an absent weak function,
        // which would not have returned.
        else if (In->Body->hasInstructionAt(B.Last) ||
                 !In->module()
                      .machine()
                      .decode(B.Last - ABI.InstructionAlignment)
                      .IsPadding)
          Work.push_back(
              {&To, To.function().blockAt(E->At).value_or(0), *S, At});
      }
    }
  }
}

bool assemblyTouchesStack(const Node &F) {
  const Function &Code = F.function();
  return any_of(F.blocks(), [&](const Block &B) {
    return (B.What == Block::TailCall && !F.Body->hasFactsAt(B.Last)) ||
           any_of(Code.statementsOf(B), [&](const Statement &S) {
             return !F.Body->hasFactsAt(S.Address) &&
                    (S.What.What == Instruction::Return ||
                     S.What.What == Instruction::IndirectJump ||
                     any_of(Code.machine().effects(S.Address),
                            [&](const Operation &Step) {
                              return Step.To == Code.convention().StackPointer;
                            }));
           });
  });
}

/// Assembly keeps tables beside its sized functions, with no symbol's type to
/// say so. Part of one may decode, so it counts as code that can make calls.
/// But what it seems to do to the stack means nothing.
bool liesInTable(const LiftedModule &In, uint64_t Address) {
  const CodeMap &Map = In.facts();
  Range Gap = Map.extentAround(Address);
  auto IsFunction = [](const Layout::Symbol &S) {
    return S.What == Layout::Symbol::Function;
  };
  if (Map.sizedFunctionAt(Address) || Gap.Begin == Gap.End ||
      any_of(Map.symbolsIn(Gap), IsFunction) ||
      none_of(Map.symbolsIn(Map.chunksIn(Gap)[0]), IsFunction) ||
      !Map.referencesIn(Gap).empty() || In.symbolMap().unwindEntryAt(Address))
    return false;
  for (uint64_t At = Gap.Begin; At < Gap.End;) {
    uint64_t Size = In.machine().decode(At).Size;
    if (!Size)
      return true;
    At += Size;
  }
  return false;
}

/// Not a label or a cold part, which is looked at with its function.
bool entersFunction(const CallGraph &Graph, const Edge &E) {
  const LiftedModule &In = Graph[E.To].module();
  if (In.startsFunction(E.At))
    return true;
  const Node &From = Graph[E.From.Node];
  // Compiled code and variables name a label because they mean it.
  if (E.What != Edge::Call)
    return !E.IsInside && !In.facts().sizedFunctionAt(E.At) &&
           !In.symbolMap().extentAround(E.At).second &&
           (E.What == Edge::Pointer || !liesInTable(In, E.At));
  return From.Body->hasFactsAt(E.From.At) ||
         (From.Body->hasInstructionAt(E.From.At) &&
          From.module().decode(E.From.At, nullptr).What == Instruction::Call &&
          !liesInTable(From.module(), E.From.At));
}

bool isSuspect(const Node &F) {
  if (unwinder::isOpaque(F.module(), F.entry()))
    return false;
  if (const CompiledCode *Compiled = F.Body->Compiled)
    return !Compiled->facts().InlineAssembly.empty() && assemblyTouchesStack(F);
  // Nothing called the entry point.
  return F.entry() != F.module().image().entry() && !F.is(musl::Sigsetjmp);
}

/// A stock loader jumps to the program from its entry code, or musl's from its
/// third stage, or ours from a function for that.
void findHandovers(const CallGraph &Graph, StackUse &Use) {
  const Loaded &Loader = *Graph.loader();
  SetVector<const Node *> Starting;
  Starting.insert(Graph.find(Loader, Loader.File->image().entry()));
  for (uint32_t Index : Loader.object().definitions("__dls3"))
    Starting.insert(Graph.find(Loader, Loader.object().Symbols[Index].Address));
  Starting.remove(nullptr);
  for (size_t I = 0; I < Starting.size(); ++I) {
    const Node &F = *Starting[I];
    for (const Block &B : F.blocks()) {
      if (B.isUnreadJump())
        Use.Handovers.insert({F.Id, B.Last});
      if (const Node *Rest = Graph.calleeAt(F, B);
          Rest && (B.What == Block::TailCall ||
                   Rest->module().nameOfCallee(Rest->entry()) ==
                       musl::EntersProgram.Names))
        Starting.insert(Rest);
    }
  }
}

void addKnownExits(const CallGraph &Graph, const Node &F, StackUse &Use) {
  if (F.is(musl::Setjmp))
    Use.Setjmps.insert(F.Id);
  if (F.is(musl::Longjmp))
    Use.LongJumps.insert({F.Id, F.blocks()[0].Last});
  if (F.is(musl::EntersProgram))
    Use.Handovers.insert({F.Id, F.blocks()[0].Last});
  if (F.is(unwinder::Resumes))
    Use.Throwers.insert(F.Id);
  for (const auto &[Steers, MayCall] : unwinder::Steering)
    for (uint32_t Index : F.is(Steers) ? ArrayRef(F.Incoming) : std::nullopt)
      if (Location From = Graph.edge(Index).From; !Graph[From.Node].is(MayCall))
        Use.Obstacle =
            Graph.describe({From.Node}) + " steers the unwinder itself";
}

} // namespace

StackUse checkStacks(const CallGraph &Graph) {
  StackUse Use;
  // With whether it is surely a function. In stock code that no table
  // describes, chance may have made a pointer to any instruction.
  using Root = std::tuple<const Node *, uint64_t, bool>;
  SetVector<Root, std::vector<Root>, std::set<Root>> Roots;
  for (const Node &F : Graph.routines()) {
    const Module &File = F.module();
    for (uint32_t Index : F.Incoming)
      if (const Edge &E = Graph.edge(Index); entersFunction(Graph, E))
        Roots.insert({&F, E.At,
                      File.hasFacts() || File.startsFunction(E.At) ||
                          (E.What == Edge::Call &&
                           (E.At == F.Body->Extent.Begin ||
                            Graph[E.From.Node].module().startsFunction(
                                Graph[E.From.Node].entry())))});
    addKnownExits(Graph, F, Use);
  }
  if (Graph.loader() && !Graph.loader()->File->hasFacts())
    findHandovers(Graph, Use);
  if (Graph.loader() && Use.Handovers.empty())
    Use.Obstacle = "its loader is not seen to start it";

  for (size_t I = 0; I < Roots.size() && Use.Obstacle.empty(); ++I) {
    const Node &F = *std::get<0>(Roots[I]);
    bool IsSure = std::get<2>(Roots[I]);
    const Module &File = F.module();
    if (!Graph.covers(F.In) || !isSuspect(F))
      continue;
    Walk Through(Graph, F);
    Through.run(std::get<1>(Roots[I]), [&](const Walk::Exit &E) {
      if (E.Callee)
        Roots.insert({E.Callee, E.Callee->entry(), IsSure});
      const Value &Stack =
          E.S.Registers[F.function().convention().StackPointer];
      bool Jumps = E.B.What == Block::IndirectJump;
      // A loop that probes a large frame hides how deep the stack is, and with
      // that what is loaded from it.
      bool IsExact = Stack.What == Value::Frame;
      if (!Use.Obstacle.empty() || (E.Callee && !E.Callee->Body->Returns) ||
          (IsExact && (Jumps || Through.isAsOnEntry(E.S))))
        return;
      // gcc's jump to an unreachable case may lead into another function's cold
      // part, and from there to that function's return.
      bool IsAnothers =
          IsExact && &E.In != &F && File.startsFunction(E.In.entry());
      if (!File.hasFacts() &&
          (!IsSure || Jumps || IsAnothers || (!IsExact && Stack.isOnStack()) ||
           libc::switchesContext(File.nameOfCallee(F.entry())))) {
        Use.LongJumps.insert({E.In.Id, E.B.Last});
        Use.Setjmps.insert(F.Id);
      } else if (IsExact || !Stack.isOnStack()) {
        Use.Obstacle =
            Graph.describe({F.Id, E.Blame}) +
            (IsExact ? " may return to somewhere other than its caller"
                     : " switches to another stack");
      }
    });
    if (File.hasFacts())
      continue;
    if (Through.ReadsReturnAddress)
      Use.Setjmps.insert(F.Id);
    if (Through.EditsContext && !Through.TakesPointer &&
        any_of(F.Incoming, [&](uint32_t Index) {
          return Graph.edge(Index).What == Edge::Pointer;
        }))
      Use.Obstacle =
          Graph.describe({F.Id}) +
          " may change the stack or the return address in a signal context";
  }
  return Use;
}

void findUnsavedRegisters(const CallGraph &Graph,
                          function_ref<void(const Node &, uint64_t)> Note) {
  DenseMap<NodeId, uint64_t> Unsaved;
  // What one function fails to save, its callers may not either.
  for (bool Grew = true; std::exchange(Grew, false);) {
    for (const Node &F : Graph.routines()) {
      if (F.Body->Compiled || !isSuspect(F))
        continue;
      const CallingConvention &ABI = F.function().convention();
      uint64_t Lost = Unsaved.lookup(F.Id);
      Walk Through(Graph, F);
      Through.run(F.entry(), [&](const Walk::Exit &E) {
        if (E.Callee)
          Lost |= Unsaved.lookup(E.Callee->Id);
        for (Reg R : registersIn(ABI.CalleeSaved))
          if (E.B.What != Block::IndirectJump &&
              E.S.Registers[ABI.StackPointer].What == Value::Frame &&
              E.S.Registers[R] != ValueDomain::entryRegister(R))
            Lost |= regBit(R);
      });
      if (std::exchange(Unsaved[F.Id], Lost) != Lost) {
        Note(F, Lost);
        Grew = true;
      }
    }
  }
}

} // namespace sysweir
