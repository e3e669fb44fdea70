// SPDX-License-Identifier: MIT
//
// Decides whether a program can have the cfi layer, and runs the steps.

#include "cfi/Plan.h"
#include "runtime/Unwinder.h"
#include "sysweir/Errors.h"

using namespace llvm;

namespace sysweir::cfi {

using ObjectNamer = function_ref<std::string(uint64_t)>;

Range Subject::codeOf(const Node &F, const Block &B) const {
  if (unwinder::isOpaque(File, F.entry())) {
    uint64_t Last = F.entry();
    while (File.machine().decode(Last).What == Instruction::Plain)
      Last += WordSize;
    return {F.entry(), Last + WordSize};
  }
  Range Code = B.Code;
  if (!F.Body->Compiled || !Code.Begin)
    return Code;

  // The lifter skips what follows an instruction that does not decode.
  if (std::optional<Range> Assembly = F.Body->Compiled->assemblyAt(B.Last);
      Assembly && Code.End == B.Last + 1)
    Code.End = Assembly->End;
  return Code;
}

/// Code that only runs on into the next function has no place for an update.
static bool isInstrumented(const Subject &S, const Node &F) {
  bool Branches = false;
  for (const Block &B : F.blocks()) {
    Range Code = S.codeOf(F, B);
    if (any_of(addressesIn(Code),
               [&](uint64_t Address) { return isUpdate(S.word(Address)); }))
      return true;
    Branches |=
        Code.Begin != Code.End &&
        !is_contained({Instruction::Plain, Instruction::Trap},
                      S.File.machine().decode(Code.End - WordSize).What);
  }
  return !Branches;
}

static bool writesOurRegisters(const Subject &S, uint64_t Address) {
  uint32_t Word = S.word(Address);
  auto IsOurs = [](unsigned R) { return R == Scratch || R == State; };
  // Every register that can be written is in one of these fields.
  if (none_of(std::array{0, 5, 10, 16},
              [&](int Shift) { return IsOurs(Word >> Shift & 31); }) ||
      isInstrumentation(Word) || S.word(Address + WordSize) == ForeignCall)
    return false;
  return any_of(S.File.machine().effects(Address),
                [&](const Operation &Step) { return IsOurs(Step.To); });
}

static Error requireInstrumentation(const Subject &S, ObjectNamer ObjectAt) {
  Error All = Error::success();
  std::set<std::string> Named;
  for (const Node *F : S.Functions)
    if (!isInstrumented(S, *F) && Named.insert(ObjectAt(F->entry())).second)
      All = joinErrors(
          std::move(All),
          failure(ObjectAt(F->entry()) + ": " + S.File.describe(F->entry()) +
                  " is not instrumented for cfi: compile C with sysweir-cc "
                  "-fsysweir=cfi, and begin assembly with #include "
                  "<sysweir-cfi.inc>"));
  return All;
}

static Error requireOurRegisters(const Subject &S, ObjectNamer ObjectAt) {
  constexpr const char *ConventionRemedy =
      "a calling convention such as preserve_none passes arguments there; drop "
      "the attribute, or use -fsysweir=flow";
  for (const Node *F : S.Functions)
    for (const Block &B : F->blocks())
      for (uint64_t Address : addressesIn(S.codeOf(*F, B)))
        if (writesOurRegisters(S, Address))
          return failure(ObjectAt(Address) + ": " + S.File.describe(Address) +
                         " writes x27 or x28, which cfi reserves: " +
                         (F->Body->hasFactsAt(Address)
                              ? ConventionRemedy
                              : "use other registers"));
  return Error::success();
}

static std::string findObstacle(const Subject &S) {
  for (const Node *F : S.Functions)
    for (const Block &B : F->blocks())
      if (B.What == Block::IndirectJump)
        return S.File.describe(B.Last) + " jumps to an unknown place";
  return "";
}

static CfiPlan withoutInstrumentation(const Subject &S, std::string Obstacle) {
  CfiPlan Result{std::move(Obstacle)};
  // Whole sequences only: here the program may use x27 and x28 itself.
  auto Ours = [&](const Node &F, uint64_t Address) -> uint64_t {
    if (startsLoad(S.File.image(), Address))
      return startsPatch(S.File.image(), Address) ? PatchSize : LoadSize;
    if (S.word(Address) == ApplyPatch && F.Body->hasFactsAt(Address))
      return WordSize;
    if (S.word(Address) == Salt && isUpdate(S.word(Address + WordSize)))
      return WordSize;
    return isUpdate(S.word(Address)) ? WordSize : 0;
  };
  for (const Node *F : S.Functions)
    for (const Block &B : F->blocks())
      for (uint64_t First : addressesIn(S.codeOf(*F, B)))
        for (uint64_t Address : addressesIn({First, First + Ours(*F, First)}))
          Result.Edits[Address] = Nop;
  return Result;
}

Expected<CfiPlan> plan(Subject S, Numbers &Found, StringRef Earlier,
                       ObjectNamer ObjectAt) {
  for (const Node &F : S.Live.routines())
    if (F.Body->Compiled || !S.File.facts().compiledAt(F.entry()) ||
        any_of(F.Incoming, [&](uint32_t Index) {
          return S.Live.edge(Index).What == Edge::Call;
        }))
      S.Functions.insert(&F);

  if (Error E = requireInstrumentation(S, ObjectAt))
    return std::move(E);
  std::string Obstacle = Earlier.empty() ? findObstacle(S) : Earlier.str();
  if (!Obstacle.empty())
    return withoutInstrumentation(S, Obstacle);
  if (Error E = requireOurRegisters(S, ObjectAt))
    return std::move(E);
  return solveStates(S, placeFirstLinks(S, Found));
}

} // namespace sysweir::cfi

void sysweir::CfiPlan::placeTable(uint64_t Address) {
  using namespace cfi;
  constexpr uint64_t PageSize = 4096;
  for (const Slot &S : Slots) {
    uint64_t Target = Address + S.Offset;
    uint32_t Pages = Target / PageSize - S.Address / PageSize;
    uint32_t Index = Target % PageSize / (S.IsLink ? 8 : 4);
    Edits[S.Address] =
        SlotPage | ((Pages << 29 | (Pages >> 2 & 0x7ffff) << 5) & PageBits);
    Edits[S.Address + WordSize] =
        (S.IsLink ? LoadLink : LoadPatch) | Index << OffsetShift;
    if (S.IsLink)
      Edits[S.Address + LoadSize] = ApplyLink;
  }
}
