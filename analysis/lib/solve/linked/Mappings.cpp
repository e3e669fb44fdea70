// SPDX-License-Identifier: MIT
//
// Finds each request for rights, and the constants that it passes. A request
// that may concern the program's own memory then has its address traced.
//
// Data that is made executable has not been lifted, and neither has what is
// written over a function, so either may switch stacks. Code in fresh memory
// may too, but nothing sets such a program apart from any other that has a JIT.

#include "solve/linked/Mappings.h"
#include "lift/linked/LinkedEnvironment.h"
#include "runtime/Musl.h"
#include "sysweir/Errors.h"
#include <elf.h>
#include <sys/mman.h>
#include <sys/shm.h>

using namespace llvm;

namespace sysweir {
namespace {

/// A system call, or a call of libc that makes it.
struct Request {
  const Function *In;
  uint32_t Block;
  /// Which argument is the system call's first.
  uint8_t First;
  uint64_t Rights;
};

class Finder {
public:
  Finder(const CodeMap &Map, const Target &Machine,
         const LiftedProgram &Program, Numbers &Found)
      : Map(Map), Machine(Machine), ABI(Machine.convention()), Program(Program),
        Found(Found) {}
  Mappings run();

private:
  bool mayBe(const Numbers::Constants &Number, StringRef Name) const {
    std::optional<uint32_t> Wanted = syscallNumber(Map.image().arch(), Name);
    return Wanted && is_contained(Number.Known, *Wanted);
  }
  void visitSite(const Function &F, uint32_t Number);
  void visitCall(const Function &F, uint32_t Number);
  void addRequest(const Function &F, uint32_t Block, uint8_t First);
  void noteExecutable(const Function &F, const Numbers::Constants &Rights,
                      uint64_t Bit);
  std::optional<Range> addressInRegister(const Request &R) const;
  bool hasExecutableData() const;
  void execute(Range Data, bool MayChange, const Twine &How);
  void patch(Range Code);

  const CodeMap &Map;
  const Target &Machine;
  const CallingConvention &ABI;
  const LiftedProgram &Program;
  Numbers &Found;
  std::vector<Request> Requests;
  Mappings Out;
};

void Finder::noteExecutable(const Function &F, const Numbers::Constants &Rights,
                            uint64_t Bit) {
  if (any_of(Rights.Known, [&](uint64_t Some) { return Some & Bit; })) {
    Out.MakesCode = true;
    Out.CfiObstacle =
        Map.describe(F.Entry) +
        " is asked for executable memory, where code has no states";
  }
  Out.MakesCode |= Rights.IsOpen;
}

void Finder::addRequest(const Function &F, uint32_t Block, uint8_t First) {
  Numbers::Constants Asked =
      Found.constantsAt(F, Block, ABI.Arguments[First + 2]);
  uint64_t Rights = Asked.IsOpen ? PROT_WRITE | PROT_EXEC : 0;
  for (uint64_t Some : Asked.Known)
    Rights |= Some & (PROT_WRITE | PROT_EXEC);
  if (Rights && !musl::is(musl::ProtectsOwnMappings, Map, F.Entry))
    Requests.push_back({&F, Block, First, Rights});
}

void Finder::visitSite(const Function &F, uint32_t Number) {
  Numbers::Constants Call = Found.constantsAt(F, Number, ABI.SyscallNumber);
  bool Protects = mayBe(Call, "mprotect") || mayBe(Call, "pkey_mprotect");
  bool Maps = Protects || mayBe(Call, "mmap"), Attaches = mayBe(Call, "shmat");
  // READ_IMPLIES_EXEC.
  Out.MakesCode |= mayBe(Call, "personality");
  // A site that many calls share has the third arguments of them all.
  if (Found.numberRegisters(F) || Call.IsOpen) {
    Out.MakesCode |=
        Maps || Attaches ||
        (Call.IsOpen && !musl::is(musl::ReceivesNumber, Map, F.Entry));
    return;
  }
  if (Maps || Attaches)
    noteExecutable(F, Found.constantsAt(F, Number, ABI.Arguments[2]),
                   Maps ? PROT_EXEC : SHM_EXEC);
  if (Protects && !Map.hasSymbol(F.Entry, {"mprotect"}))
    addRequest(F, Number, 0);
}

void Finder::visitCall(const Function &F, uint32_t Number) {
  const Function &Callee = *F.Blocks[Number].Callee;
  if (Map.hasSymbol(Callee.Entry, {"mprotect"}))
    return addRequest(F, Number, 0);
  if (Map.hasSymbol(Callee.Entry, {"getauxval"}) &&
      is_contained(Found.constantsAt(F, Number, ABI.Arguments[0]).Known,
                   AT_SYSINFO_EHDR))
    Out.CfiObstacle =
        Map.describe(F.Entry) + " looks for the vDSO, whose code has no states";
  if (!Map.hasSymbol(Callee.Entry, {"syscall"}))
    return;

  const Choices *Own = Found.registerAt(F, Number, ABI.Arguments[0]);
  Numbers::Constants Call{Own ? Own->Constants : std::vector<uint64_t>()};
  bool Protects = mayBe(Call, "mprotect") || mayBe(Call, "pkey_mprotect");
  if (Protects || mayBe(Call, "mmap"))
    noteExecutable(Callee, Found.constantsAt(F, Number, ABI.Arguments[3]),
                   PROT_EXEC);
  if (Protects)
    addRequest(F, Number, 1);
}

/// For where the compiler has recorded no flow.
std::optional<Range> Finder::addressInRegister(const Request &R) const {
  ValueDomain Domain;
  std::optional<Range> Extent;
  Interpreter(LinkedEnvironment(Map, Machine), Domain)
      .run(*R.In, Interpreter::Paths::All,
           [&](uint32_t Number, const MachineState &S) {
             const Value &Address = S.Registers[ABI.Arguments[R.First]];
             if (Number == R.Block && Address.Extent)
               Extent = *Address.Extent;
           });
  return Extent;
}

bool Finder::hasExecutableData() const {
  return any_of(Map.references(), [&](const Layout::Reference &R) {
    return Map.isCode(R.Target) ? Map.namesData(R.Target)
                                : bool(Map.image().rightsAt(R.Target) & PF_X);
  });
}

void Finder::execute(Range Data, bool MayChange, const Twine &How) {
  Out.MakesCode = true;
  Out.FlowObstacle = (How + " its own data at " + hex(Data.Begin)).str();
  StringRef Contents = toStringRef(Map.constant(Data));
  if (MayChange || Contents.empty() || Machine.maySpellSyscall(Contents))
    Out.Open.push_back(Data);
}

void Finder::patch(Range Code) {
  Out.MakesCode = true;
  Out.FlowObstacle = "it may rewrite " + Map.describe(Code.Begin);
  Out.Open.push_back(Code);
  for (const Function &F : Program.Functions)
    if (Code.contains(F.Entry))
      Out.Patched.push_back(F.Entry);
}

Mappings Finder::run() {
  const Image &File = Map.image();
  Out.MakesCode = File.hasWritableCode();
  for (const Function &F : Program.Functions) {
    for (auto [Number, B] : enumerate(F.Blocks)) {
      if (B.What == Block::Syscall)
        visitSite(F, Number);
      else if (B.Callee)
        visitCall(F, Number);
    }
  }
  if (Requests.empty() && !File.hasWritableCode() && !hasExecutableData())
    return Out;

  std::vector<CallArgument> Addresses;
  for (const Request &R : Requests) {
    Addresses.push_back({R.In, R.In->Blocks[R.Block].Callee, R.First});
    // The address of a constant may get there unseen, and this costs no layer.
    Out.WritesConstants |= bool(R.Rights & PROT_WRITE);
  }
  OwnMemory Own = traceOwnMemory(Map, Program, Addresses);
  auto IsCode = [&](Range R) {
    return Map.isCode(R.Begin) && !Map.namesData(R.Begin);
  };
  auto MayChange = [&](Range R) {
    return Out.WritesConstants || (File.rightsAt(R.Begin) & PF_W);
  };

  for (auto [R, Passed] : zip_equal(Requests, Own.Passed)) {
    if (std::optional<Range> Direct = addressInRegister(R))
      Passed.push_back(*Direct);
    for (Range Memory : Passed) {
      if (IsCode(Memory) && (R.Rights & PROT_WRITE))
        patch(Memory);
      else if (!IsCode(Memory) && (R.Rights & PROT_EXEC))
        execute(Memory, MayChange(Memory),
                Map.describe(R.In->Entry) + " asks to run");
    }
  }
  for (Range Memory : Own.Called)
    if (!IsCode(Memory) && (File.rightsAt(Memory.Begin) & PF_X))
      execute(Memory, MayChange(Memory), "it calls");
  for (Range Memory : Own.StoredTo)
    if (IsCode(Memory) && (File.rightsAt(Memory.Begin) & PF_W))
      patch(Memory);
  return Out;
}

} // namespace

Mappings findMappings(const CodeMap &Map, const Target &Machine,
                      const LiftedProgram &Program, Numbers &Found) {
  return Finder(Map, Machine, Program, Found).run();
}

} // namespace sysweir
