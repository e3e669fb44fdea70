// SPDX-License-Identifier: MIT
//
// Finds the reachable code by following it from the entry point.
//
// An instruction makes live what it jumps to, what it calls and what it refers
// to; live data makes live what it refers to in turn. So a function counts only
// if live code calls it or something live holds its address. The code after a
// call waits until the callee is seen to return. One worklist serves all
// functions, and each is cut into blocks at the end.
//
// Nothing leads to some assembly but arithmetic, on a label's address or on a
// signal's program counter. Where either is possible, that is live too.

#include "lift/linked/Lifter.h"
#include "lift/linked/CfgBuilder.h"
#include "runtime/Musl.h"
#include "target/CfiInstructions.h"
#include "llvm/Support/TimeProfiler.h"

using namespace llvm;

namespace sysweir {
namespace {

using Reference = Layout::Reference;

class Lifter {
public:
  Lifter(const CodeMap &Map, const Target &Machine, Returns Rule);
  LiftedProgram run();

private:
  Function &functionAt(uint64_t Entry);
  Instruction decode(Function &F, uint64_t Address);
  SmallVector<Range, 2> reachOfUnresolvedJump(const Function &F,
                                              uint64_t Address) const;
  bool endsThread(const Function &F, uint64_t Site, uint64_t Previous) const;

  void goTo(Function &F, uint64_t From, uint64_t To);
  void follow(Function &F, uint64_t Address);
  void visit(Function &F, uint64_t Address, const Instruction &I);
  void call(Function &F, uint64_t From, uint64_t To, bool IsTail);
  void continueAfter(Function &F, uint64_t Address);
  void jumpIndirectly(Function &F, uint64_t Address);
  void markReturning(Function &F);
  void addLabel(Function &F, uint64_t Address);
  void addExceptionPaths(Function &F, const UnwindEntry &Entry);

  void refer(Function *From, const Reference &R);
  void referToCode(Function *From, uint64_t Place, uint64_t To);
  void takeAddress(Function *From, uint64_t Place, uint64_t Entry);
  void makeLive(Range Data);

  void drain();
  bool someoneStoresInto(Place Field) const;
  void adoptOrphans(Function &F, Range Assembly);
  void adoptOrphans();

  const CodeMap &Map;
  const Target &Machine;
  Returns Rule;
  LiftedProgram Out;
  std::deque<DecodedFunction> Decodings;
  std::vector<std::pair<Function *, uint64_t>> CodeWork;
  std::vector<const Reference *> DataWork;
  std::vector<Function *> ReturnWork;
  DenseSet<std::pair<uint64_t, uint64_t>> LiveData;
  /// Sorted: the addresses that the program refers to inside code.
  std::vector<uint64_t> CodeTargets;
  /// Of code without facts: what has been decoded, and the addresses taken.
  DenseSet<uint64_t> Reached, Taken;
};

Lifter::Lifter(const CodeMap &Map, const Target &Machine, Returns Rule)
    : Map(Map), Machine(Machine), Rule(Rule) {
  for (const Reference &R : Map.references())
    if (R.What != Reference::Inexact && Map.isCode(R.Target))
      CodeTargets.push_back(R.Target);
  sort(CodeTargets);
  CodeTargets.erase(unique(CodeTargets), CodeTargets.end());
}

Function &Lifter::functionAt(uint64_t Entry) {
  auto [Known, IsNew] = Out.ByEntry.try_emplace(Entry);
  if (!IsNew)
    return *Known->second;

  const CompiledCode *Compiled = Map.compiledAt(Entry);
  if (Compiled && Compiled->Extent.Begin != Entry)
    Compiled = nullptr;
  Function &F = Out.Functions.emplace_back(
      Function{uint32_t(Out.Functions.size()), Entry, Compiled});
  Known->second = &F;
  Decodings.emplace_back().Leaders.insert(Entry);
  if (musl::is(musl::Longjmp, Map, Entry))
    return F;

  CodeWork.emplace_back(&F, Entry);
  for (Range Extent : Map.extentsAround(Entry)) {
    for (const UnwindEntry &Unwind : Map.unwindEntriesIn(Extent))
      addExceptionPaths(F, Unwind);
    for (auto It = upper_bound(CodeTargets, Extent.Begin);
         It != CodeTargets.end() && *It < Extent.End; ++It) {
      // Without a size, such an address is lifted as a function of its own.
      if (!Map.sizedFunctionAt(*It))
        Decodings[F.Index].Leaders.insert(*It);
      else if (!F.hasFactsAt(*It) && !(Compiled && Compiled->isJumpTarget(*It)))
        addLabel(F, *It);
    }
  }
  return F;
}

Instruction Lifter::decode(Function &F, uint64_t Address) {
  Instruction I = Machine.decode(Address);
  uint64_t Next = Address + I.Size;

  // Perhaps newer than the disassembler. Not even its length is known.
  if (I.What == Instruction::Stop && Map.sizedFunctionAt(Address)) {
    if (!Decodings[F.Index].Everywhere.contains(Address))
      Out.Undecodable.insert(Address);
    std::optional<Range> Assembly =
        F.Compiled ? F.Compiled->assemblyAt(Address) : std::nullopt;
    if (!Assembly)
      return {Instruction::IndirectJump};
    addLabel(F, Assembly->End);
    return {Instruction::Jump, 0, false, Assembly->End};
  }

  bool IsCall = I.What == Instruction::Call;
  if ((IsCall || I.What == Instruction::Jump) && !Map.isCode(I.Target) &&
      !Map.chunksIn({I.Target, I.Target + 1}).empty()) {
    // Into a buffer that the program fills with code.
    I.What = IsCall ? Instruction::IndirectCall : Instruction::IndirectJump;
  } else if (IsCall &&
             (!Map.isCode(I.Target) ||
              (I.Target == Next && !Map.startsFunction(Next) &&
               Machine.convention().ReturnAddress != StackedReturnAddress))) {
    // What the linker leaves of a call to a weak function that is absent.
    I = {Instruction::Plain, I.Size};
  }
  return I;
}

bool Lifter::endsThread(const Function &F, uint64_t Site,
                        uint64_t Previous) const {
  return !F.Compiled && Previous &&
         !Decodings[F.Index].Leaders.contains(Site) &&
         Machine.choosesLastCall(Previous);
}

void Lifter::goTo(Function &F, uint64_t From, uint64_t To) {
  if (!Map.isCode(To))
    return;
  if (isTailCall(Map, F, To))
    return call(F, From, To, /*IsTail=*/true);
  Decodings[F.Index].Leaders.insert(To);
  CodeWork.emplace_back(&F, To);
}

void Lifter::follow(Function &F, uint64_t Address) {
  DecodedFunction &D = Decodings[F.Index];
  for (uint64_t Previous = 0; !D.Decoded.contains(Address);) {
    Instruction I = decode(F, Address);
    D.Decoded[Address] = I;
    if (!F.hasFactsAt(Address))
      Reached.insert(Address);
    visit(F, Address, I);
    if (ArrayRef<uint64_t> Exits = sideExits(F, Address, I); !Exits.empty()) {
      D.Leaders.insert(Address + I.Size);
      for (uint64_t To : Exits)
        goTo(F, Address, To);
    }
    if (I.What == Instruction::Syscall && !endsThread(F, Address, Previous))
      continueAfter(F, Address);

    uint64_t Next = Address + I.Size;
    if (!fallsThrough(Map, F, Address, I) ||
        (F.Compiled && Next == F.Compiled->Extent.End))
      return;
    if (I.What == Instruction::Branch || !Map.isCode(Next) ||
        (!F.Compiled && isTailCall(Map, F, Next)))
      return goTo(F, Address, Next);
    if (!cfi::isInstrumentation(cfi::wordAt(Map.image(), Address)))
      Previous = Address;
    Address = Next;
  }
  D.Leaders.insert(Address);
  // A jump straight to a system call may bring another number.
  if (D.Decoded[Address].What == Instruction::Syscall &&
      !D.Continuing.contains(Address))
    continueAfter(F, Address);
}

void Lifter::visit(Function &F, uint64_t Address, const Instruction &I) {
  switch (I.What) {
  case Instruction::Jump:
  case Instruction::Branch:
    return goTo(F, Address, I.Target);
  case Instruction::Call:
    return call(F, Address, I.Target, /*IsTail=*/false);
  case Instruction::Return:
    return markReturning(F);
  case Instruction::IndirectCall:
    continueAfter(F, Address);
    break;
  case Instruction::IndirectJump:
    jumpIndirectly(F, Address);
    break;
  case Instruction::ForeignSyscall:
    Out.ForeignSyscalls.insert(Address);
    break;
  default:
    break;
  }

  ArrayRef<Reference> Relocated = Map.referencesIn({Address, Address + I.Size});
  for (const Reference &R : Relocated)
    refer(&F, R);
  // The assembler resolves a reference within one section by itself.
  if (Relocated.empty() && I.Target && Map.isCode(I.Target)) {
    referToCode(&F, Address, I.Target);
    const Layout::Symbol *Sized = Map.sizedFunctionAt(I.Target);
    if (Sized && Sized == Map.sizedFunctionAt(Address) &&
        I.Target != Sized->Address && !F.hasFactsAt(Address))
      addLabel(F, I.Target);
  }
}

void Lifter::call(Function &F, uint64_t From, uint64_t To, bool IsTail) {
  Function &Callee = functionAt(To);
  if (!F.hasFactsAt(From))
    Out.CalledWithoutFacts.insert(&Callee);

  if (!Callee.Returns && Rule == Returns::ByTheRules)
    Decodings[Callee.Index].Waiting.emplace_back(&F, IsTail ? 0 : From);
  else if (IsTail)
    markReturning(F);
  else
    continueAfter(F, From);
}

void Lifter::continueAfter(Function &F, uint64_t Address) {
  DecodedFunction &D = Decodings[F.Index];
  uint64_t Next = Address + D.Decoded[Address].Size;
  // A compiler ends a function with a call only if that does not return.
  const Layout::Symbol *Sized = Map.sizedFunctionAt(Address);
  if (Sized && Next == Sized->Address + Sized->Size &&
      D.Decoded[Address].What != Instruction::Syscall)
    return;
  if (F.Compiled &&
      (Next == F.Compiled->Extent.End || !F.Compiled->callReturns(Address)))
    return;
  D.Continuing.insert(Address);
  goTo(F, Address, Next);
}

/// The function's own code, and nameless code that its tables point into: that
/// is its cold part, once the object has been stripped.
SmallVector<Range, 2> Lifter::reachOfUnresolvedJump(const Function &F,
                                                    uint64_t Address) const {
  SmallVector<Range, 2> Own = Map.extentsAround(F.Entry);
  append_range(Own, Map.extentsAround(Address));
  SmallVector<Range, 2> All = Own;
  DenseSet<uint64_t> Tables;
  for (Range Extent : Own) {
    for (const Reference &Table : Map.referencesIn(Extent)) {
      if (Map.isCode(Table.Extent.Begin) ||
          !Tables.insert(Table.Extent.Begin).second)
        continue;
      for (const Reference &Entry : Map.referencesIn(Table.Extent))
        for (uint64_t To : {Entry.Extent.Begin, Entry.Extent.End - 1})
          if (Entry.What == Reference::Inexact && !Map.sizedFunctionAt(To))
            append_range(All, Map.extentsAround(To));
    }
  }
  return All;
}

void Lifter::jumpIndirectly(Function &F, uint64_t Address) {
  if (const FunctionFacts::Jump *Known =
          F.Compiled ? F.Compiled->jumpAt(Address) : nullptr) {
    if (Known->Targets.empty())
      markReturning(F);
    for (uint64_t To : Known->Targets)
      if (F.Compiled->Extent.contains(To))
        goTo(F, Address, To);
    return;
  }

  markReturning(F);
  SetVector<uint64_t> &Everywhere = Decodings[F.Index].Everywhere;
  for (Range Extent : reachOfUnresolvedJump(F, Address))
    for (uint64_t To = Extent.Begin;
         To < Extent.End && Map.isCode(To) && Everywhere.insert(To);
         To += std::max(Machine.decode(To).Size,
                        Machine.convention().InstructionAlignment))
      goTo(F, Address, To);
}

void Lifter::markReturning(Function &F) {
  if (!std::exchange(F.Returns, true))
    ReturnWork.push_back(&F);
}

void Lifter::addLabel(Function &F, uint64_t Address) {
  if (!isTailCall(Map, F, Address) && Decodings[F.Index].Labels.insert(Address))
    goTo(F, Address, Address);
}

/// The unwinder calls the personality routine, which reads the function's table
/// and may resume it at a landing pad.
void Lifter::addExceptionPaths(Function &F, const UnwindEntry &Entry) {
  for (uint64_t Used : {Entry.Personality, Entry.Handlers}) {
    if (Used && Map.isCode(Used)) {
      takeAddress(nullptr, Used, Used);
    } else if (ArrayRef<Range> Chunk = Map.chunksIn({Used, Used + 1});
               Used && !Chunk.empty()) {
      Out.LeakedData.push_back(Chunk[0]);
      makeLive(Chunk[0]);
    }
  }
  for (const LandingPad &Pad : readLandingPads(Map.image(), Entry)) {
    if (!Map.isCode(Pad.Address))
      continue;
    Out.LandingPad = Pad.Address;
    // With basic block sections, it is a function of its own.
    isTailCall(Map, F, Pad.Address)
        ? takeAddress(nullptr, Pad.Address, Pad.Address)
        : addLabel(F, Pad.Address);
  }
}

/// \p From is null for a reference from data.
void Lifter::refer(Function *From, const Reference &R) {
  if (!Map.isCode(R.Extent.Begin)) {
    if (!From)
      Out.InitialPointers.push_back({R.Place, nullptr, &R});
    else if (!From->hasFactsAt(R.Place) || Map.chunksIn(R.Extent).size() != 1)
      Out.LeakedData.push_back(R.Extent);
    makeLive(R.Extent);
  } else if (R.What == Reference::Inexact) {
    for (const Layout::Symbol &S : Map.symbolsIn(R.Extent))
      if (Map.startsFunction(S.Address) ||
          (S.What == Layout::Symbol::Label && !Map.sizedFunctionAt(S.Address)))
        takeAddress(nullptr, R.Place, S.Address);
  } else if (Map.isCode(R.Target)) {
    if (!From && !Map.isCode(R.Place) && Map.namesData(R.Target))
      Out.InitialPointers.push_back({R.Place, nullptr, &R});
    referToCode(From, R.Place, R.Target);
  }
}

void Lifter::referToCode(Function *From, uint64_t Place, uint64_t To) {
  if (Map.startsFunction(To))
    return takeAddress(From, Place, To);
  const CompiledCode *Compiled = Map.compiledAt(To);
  bool IsCompiled = Compiled && Compiled->covers(To);
  // A case may begin with inline assembly.
  if (Compiled && Compiled->isJumpTarget(To))
    return;
  // It may be a function's address with a tag in its low bits.
  const Layout::Symbol *Sized = Map.sizedFunctionAt(To);
  if (Sized && Map.startsFunction(Sized->Address))
    takeAddress(From, Place, Sized->Address);
  if (IsCompiled)
    return;

  ArrayRef<Layout::Symbol> Names = Map.symbolsIn({To, To + 1});
  bool IsData = Map.namesData(To);
  if (!IsData)
    takeAddress(From, Place, To);

  // It may be a table that the author put among the code. Its entries have
  // relocations, or else they can only lead to the same chunk.
  for (Range Chunk : Map.chunksIn({To, To + 1})) {
    makeLive({To, Sized ? Sized->Address + Sized->Size : Chunk.End});
    for (const Layout::Symbol &S : Map.symbolsIn(Chunk))
      if ((IsData || Names.empty()) && !Sized &&
          S.What != Layout::Symbol::Object)
        takeAddress(nullptr, To, S.Address);
  }
}

void Lifter::takeAddress(Function *From, uint64_t Place, uint64_t Entry) {
  Function &F = functionAt(Entry);
  Taken.insert(Entry);
  if (!From && !Map.isCode(Place)) {
    Out.InitialPointers.push_back({Place, &F, nullptr});
    return;
  }
  if (From)
    From->Mentions.insert(&F);
  if (!From || !From->hasFactsAt(Place))
    Out.Leaked.insert(&F);
}

void Lifter::makeLive(Range Data) {
  if (LiveData.insert({Data.Begin, Data.End}).second)
    for (const Reference &R : Map.referencesIn(Data))
      DataWork.push_back(&R);
}

bool Lifter::someoneStoresInto(Place Field) const {
  return any_of(Out.Functions,
                [&](const Function &F) { return F.storesInto(Field); });
}

/// An orphan is an instruction that follows a jump, a return or a trap, and
/// that nothing has led to.
void Lifter::adoptOrphans(Function &F, Range Assembly) {
  bool IsCutOff = false;
  for (uint64_t At = Assembly.Begin; At < Assembly.End && !Map.namesData(At);) {
    Instruction I = Machine.decode(At);
    if (!I.Size)
      return;
    if (IsCutOff && !I.IsPadding && !Reached.contains(At)) {
      takeAddress(nullptr, At, At);
      if (Map.sizedFunctionAt(At))
        addLabel(F, At);
    }
    IsCutOff = (IsCutOff && I.IsPadding) ||
               is_contained({Instruction::Jump, Instruction::IndirectJump,
                             Instruction::Return, Instruction::Trap},
                            I.What);
    At += I.Size;
  }
}

void Lifter::adoptOrphans() {
  bool HandlersStep = someoneStoresInto(saved::step());
  // Adopting adds to them.
  for (size_t Index = 0, Count = Out.Functions.size(); Index < Count; ++Index) {
    Function &F = Out.Functions[Index];
    if (F.Compiled) {
      for (Range Statement : F.Compiled->facts().InlineAssembly)
        if (HandlersStep)
          adoptOrphans(F, Statement);
    } else if (HandlersStep || Taken.contains(F.Entry)) {
      const CompiledCode *Around = Map.compiledAt(F.Entry);
      for (Range Extent : Map.extentsAround(F.Entry))
        if (Extent.contains(F.Entry))
          adoptOrphans(
              F, {F.Entry, Around ? Around->assemblyAt(F.Entry)
                                        .value_or(FunctionFacts::Assembly())
                                        .End
                                  : Extent.End});
    }
  }
}

void Lifter::drain() {
  while (!CodeWork.empty() || !DataWork.empty() || !ReturnWork.empty()) {
    if (!CodeWork.empty()) {
      auto [F, Address] = CodeWork.back();
      CodeWork.pop_back();
      follow(*F, Address);
    } else if (!DataWork.empty()) {
      const Reference *R = DataWork.back();
      DataWork.pop_back();
      refer(nullptr, *R);
    } else {
      Function *Returning = ReturnWork.back();
      ReturnWork.pop_back();
      for (auto [Caller, Call] :
           std::exchange(Decodings[Returning->Index].Waiting, {}))
        Call ? continueAfter(*Caller, Call) : markReturning(*Caller);
    }
  }
}

LiftedProgram Lifter::run() {
  TimeTraceScope Timed("Sysweir: lift");
  functionAt(Map.image().entry());
  while (!CodeWork.empty()) {
    drain();
    adoptOrphans();
  }
  bool HandlersEdit = someoneStoresInto(saved::other());
  for (Function &F : Out.Functions) {
    buildCfg(Map, Out, Decodings[F.Index], F);
    for (Block &B : F.Blocks)
      B.MeetsHandlers =
          HandlersEdit && !musl::is(musl::ExpectsNoFault, Map, F.Entry);
  }
  return std::move(Out);
}

} // namespace

LiftedProgram lift(const CodeMap &Map, const Target &Machine, Returns Rule) {
  return Lifter(Map, Machine, Rule).run();
}

} // namespace sysweir
