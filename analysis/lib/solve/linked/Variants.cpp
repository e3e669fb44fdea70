// SPDX-License-Identifier: MIT
//
// Interprets a function with some arguments fixed. A branch whose operands are
// then constants goes one way only, so fcntl(F_SETFD) loses the calls that
// fcntl makes for other commands. Past any limit a function is taken whole.

#include "solve/linked/Variants.h"
#include "lift/linked/LinkedEnvironment.h"
#include "runtime/Musl.h"

using namespace llvm;

namespace sysweir {

static constexpr unsigned LongestChain = 8;
static constexpr size_t LargestCallee = 1000, MostArguments = 1024;
/// Bounds the time of one link.
static constexpr uint64_t MostBlocks = 4 << 20;

/// Sets the addresses that count from the program counter apart from numbers.
static constexpr unsigned BaseShift = 40;
static constexpr uint64_t Base = uint64_t(0x5359) << BaseShift;

/// The program may be loaded anywhere, so an address is never a constant here.
/// It only serves to read a table that nobody would patch, before the program
/// runs or after: one of jumps, or one of libc's.
class Variants::Code final : public Environment {
public:
  Code(const CodeMap &Map, std::unique_ptr<Target> ForProgram)
      : Map(Map), Machine(std::move(ForProgram)), Linked(Map, *Machine) {}

  const CallingConvention &convention() const override {
    return Machine->convention();
  }
  void forEachInstruction(const Block &B, Consumer Use) const override;
  Value read(ValueDomain &Domain, const Value &Address,
             unsigned Size) const override;
  std::optional<FunctionFacts::Slot>
  privateSlotAt(const Function &F, int64_t Offset) const override {
    return Linked.privateSlotAt(F, Offset);
  }
  bool knowsArrays() const override { return true; }
  bool returnsTwice(const Block &B) const override {
    return Linked.returnsTwice(B);
  }
  bool mayGo(const Block &From, uint32_t Next,
             const MachineState &S) const override;

  /// Forgets the instructions of the last one.
  void enter(const Function &F) {
    if (std::exchange(Current, &F) != &F)
      Steps.clear();
  }

private:
  const CodeMap &Map;
  std::unique_ptr<Target> Machine;
  LinkedEnvironment Linked;
  const Function *Current = nullptr;
  mutable DenseMap<const Block *, std::vector<Effects>> Steps;
  mutable Layout::Reference Taken = {};
  mutable bool ReadsTables = false;
};

void Variants::Code::forEachInstruction(const Block &B, Consumer Use) const {
  auto [Known, IsNew] = Steps.try_emplace(&B);
  for (uint64_t Address = B.Code.Begin; IsNew && Address < B.Code.End;
       Address += Machine->decode(Address).Size)
    Known->second.push_back(Linked.withHiddenWrites(
        B, Address, Machine->effectsOnControl(Address)));

  ReadsTables = Current->Compiled->jumpAt(B.Last) ||
                musl::is(musl::AnswersFromTable, Map, Current->Entry);
  for (Effects Own : Known->second) {
    const Layout::Reference *Address = nullptr;
    auto IsAddress = [](Operand O) {
      return O.Register == NoReg &&
             uint64_t(O.Immediate) - Base + (uint64_t(1) << BaseShift) <
                 uint64_t(2) << BaseShift;
    };
    for (Operation &Step : Own) {
      if (Step.What == Operation::Copy && IsAddress(Step.A) && !Address) {
        Taken.Target = Step.A.Immediate;
        Address = &Taken;
        continue;
      }
      for (Operand *Input : {&Step.A, &Step.B})
        if (IsAddress(*Input))
          *Input = Operand::reg(Unknowable);
    }
    Use(Own, Address);
  }
}

Value Variants::Code::read(ValueDomain &Domain, const Value &Address,
                           unsigned Size) const {
  // A wider entry may be a pointer that the loader has yet to write.
  if (!ReadsTables || Address.What != Value::Table || Address.Stride ||
      Size > 4)
    return {};
  Bytes Data = Map.image().constant(Address.Offset - Base, Size);
  uint64_t Entry = 0;
  for (uint8_t Byte : reverse(Data))
    Entry = Entry << 8 | Byte;
  return Data.empty() ? Value() : Domain.constant(Entry);
}

bool Variants::Code::mayGo(const Block &From, uint32_t Next,
                           const MachineState &S) const {
  const Value &Decided = S.Registers[Outcome];
  if (From.What != Block::Plain || !Current->hasFactsAt(From.Last))
    return true;
  if (Decided.isConstants() && From.Successors.size() == 2 &&
      Machine->decode(From.Last).What == Instruction::Branch)
    return any_of(Decided.Set->Constants, [&](uint64_t IsTaken) {
      return From.Successors[!IsTaken] == Next;
    });

  auto IsChosen = [&](uint32_t Number) {
    return Current->Blocks[Number].Code.Begin == Decided.Offset - Base;
  };
  return Decided.What != Value::Table || Decided.Stride ||
         none_of(From.Successors, IsChosen) || IsChosen(Next);
}

/// A call in assembly may have a convention of its own.
static bool followsConvention(const Function &F) {
  return F.Compiled && none_of(F.Blocks, [&](const Block &B) {
           return B.What == Block::Call && !F.hasFactsAt(B.Last);
         });
}

Variants::Variants(const CodeMap &Map, const LiftedProgram &Program,
                   Returns Rule)
    : Env(std::make_unique<Code>(Map,
                                 cantFail(Target::create(Map.image(), Base)))),
      MayEnterKernel(Program.Functions.size()), Known(Program.Functions.size()),
      // Where returns go elsewhere, so may the registers.
      BlocksLeft(Rule == Returns::ByTheRules ? MostBlocks : 0) {
  std::vector<SmallVector<uint32_t, 2>> Callers(Program.Functions.size());
  SetVector<uint32_t> Reached;
  for (const Function &F : Program.Functions) {
    for (const Block &B : F.Blocks) {
      if (B.Callee)
        Callers[B.Callee->Index].push_back(F.Index);
      else if (B.isCall() || B.What == Block::Syscall)
        Reached.insert(F.Index);
    }
  }
  for (size_t I = 0; I < Reached.size(); ++I) {
    MayEnterKernel.set(Reached[I]);
    for (uint32_t Caller : Callers[Reached[I]])
      Reached.insert(Caller);
  }
}

Variants::~Variants() = default;

bool Variants::isWorthSpecialising(const Function *F) const {
  return F && MayEnterKernel[F->Index] && F->Blocks.size() <= LargestCallee &&
         followsConvention(*F);
}

Variant Variants::interpret(const Function &F, const Arguments &Passed,
                            unsigned Depth) {
  Env->enter(F);
  ValueDomain Domain;
  Interpreter Machine(*Env, Domain);
  const std::array<Reg, 6> &Registers = Env->convention().Arguments;
  MachineState Entry = Machine.entryState();
  for (auto [R, Constant] : zip_equal(Registers, Passed))
    if (Constant)
      Entry.Registers[R] = Domain.constant(*Constant);

  Variant Result;
  std::vector<std::pair<uint32_t, Arguments>> Calls;
  std::vector<std::optional<MachineState>> States =
      Machine.solve(F, Interpreter::Paths::All, Entry);
  for (auto [Number, B, State] : enumerate(F.Blocks, States)) {
    if (!State) {
      Result.DeadBlocks.push_back(Number);
      continue;
    }
    Machine.execute(F, B, *State);
    for (uint32_t Next : B.Successors)
      if (!Env->mayGo(B, Next, *State))
        Result.DeadEdges.emplace_back(Number, Next);
    Arguments Given;
    for (auto [R, Constant] : zip_equal(Registers, Given))
      Constant = State->Registers[R].constant();
    if (Depth < LongestChain && isWorthSpecialising(B.Callee) &&
        Given != Arguments())
      Calls.emplace_back(Number, Given);
  }
  sort(Result.DeadEdges);

  for (const auto &[Number, Given] : Calls)
    if (const Variant &Callee =
            specialise(*F.Blocks[Number].Callee, Given, Depth + 1);
        &Callee != &Whole)
      Result.Callees[Number] = &Callee;
  return Result;
}

const Variant &Variants::specialise(const Function &F, const Arguments &Passed,
                                    unsigned Depth) {
  std::map<Arguments, const Variant *> &Earlier = Known[F.Index];
  if (auto Found = Earlier.find(Passed); Found != Earlier.end())
    return *Found->second;
  if ((Depth && Earlier.size() >= MostArguments) ||
      BlocksLeft < F.Blocks.size())
    return Whole;
  BlocksLeft -= F.Blocks.size();
  const Variant &Result = *All.insert(interpret(F, Passed, Depth)).first;
  Earlier[Passed] = &Result;
  return Result;
}

const Variant &Variants::forAnyCaller(const Function &F) {
  bool MayGain = followsConvention(F) && any_of(F.Blocks, [&](const Block &B) {
                   return isWorthSpecialising(B.Callee);
                 });
  return MayGain ? specialise(F, {}, 0) : Whole;
}

} // namespace sysweir
