// SPDX-License-Identifier: MIT
//
// Finds each request for rights, and the constants that it passes. A request
// that may concern the program's own memory then has its address traced.
//
// Data that is made executable has not been lifted, and neither has what is
// written over a function, so either may switch stacks. Code in fresh memory
// may too, but nothing sets such a program apart from any other that has a JIT.

#include "solve/values/Mappings.h"
#include "runtime/Musl.h"
#include "solve/pointers/CallTargets.h"
#include "sysweir/Errors.h"
#include <elf.h>
#include <sys/mman.h>
#include <sys/shm.h>

using namespace llvm;

namespace sysweir {
namespace {

/// A system call, or a call of libc that makes it.
struct Request {
  const Node *In;
  const Block *At;
  /// Which argument is the system call's first.
  uint8_t First;
  uint64_t Rights;
};

struct Constants {
  std::vector<uint64_t> Known;
  /// It may also be anything else.
  bool IsOpen = false;
};

class Finder {
public:
  Finder(const CallGraph &Graph, Numbers &Found)
      : Graph(Graph), ABI(Graph.program().File->machine().convention()),
        Found(Found) {}
  Mappings run();

private:
  bool mayBe(const Constants &Number, StringRef Name) const {
    std::optional<uint32_t> Wanted =
        syscallNumber(Graph.program().File->image().arch(), Name);
    return Wanted && is_contained(Number.Known, *Wanted);
  }
  Constants constantsAt(const Node &F, const Block &B, Reg R) const {
    Constants All;
    for (const ReachingDef &By : reachingDefsAt(Graph, {F.Id, B.Last}, R))
      if (const Node &Chooser = Graph[By.Where.Node];
          R == ABI.SyscallNumber || !Chooser.Body ||
          !Chooser.is(musl::MapsLibrary))
        By.Value ? All.Known.push_back(uint32_t(*By.Value))
                 : void(All.IsOpen = true);
    return All;
  }
  void visitSite(const Node &F, const Block &B);
  void visitCall(const Node &F, const Block &B);
  void addRequest(const Node &F, const Block &B, uint8_t First);
  void noteExecutable(const Node &F, const Constants &Rights, uint64_t Bit);
  std::optional<Extent> addressInRegister(const Request &R) const;
  void execute(Extent Data, const Twine &How);
  void patch(Extent Code);

  const CallGraph &Graph;

  const CallingConvention &ABI;
  Numbers &Found;
  std::vector<Request> Requests;
  Mappings Out;
};

void Finder::noteExecutable(const Node &F, const Constants &Rights,
                            uint64_t Bit) {
  if (any_of(Rights.Known, [&](uint64_t Some) { return Some & Bit; })) {
    Out.MakesCode = true;
    Out.CfiObstacle =
        Graph.describe({F.Id}) +
        " is asked for executable memory, where code has no states";
  }
  Out.MakesCode |= Rights.IsOpen;
}

void Finder::addRequest(const Node &F, const Block &B, uint8_t First) {
  Constants Asked = constantsAt(F, B, ABI.Arguments[First + 2]);
  uint64_t Rights = Asked.IsOpen ? PROT_WRITE | PROT_EXEC : 0;
  for (uint64_t Some : Asked.Known)
    Rights |= Some & (PROT_WRITE | PROT_EXEC);
  if (Rights && !F.is(musl::ProtectsOwnMappings))
    Requests.push_back({&F, &B, First, Rights});
}

void Finder::visitSite(const Node &F, const Block &B) {
  Constants Call = constantsAt(F, B, ABI.SyscallNumber);
  bool Protects = mayBe(Call, "mprotect") || mayBe(Call, "pkey_mprotect");
  bool Maps = Protects || mayBe(Call, "mmap"), Attaches = mayBe(Call, "shmat");
  // READ_IMPLIES_EXEC.
  Out.MakesCode |= mayBe(Call, "personality");
  // A site that many calls share has the third arguments of them all.
  if (Found.numberRegisters(F) || Call.IsOpen) {
    Out.MakesCode |=
        Maps || Attaches || (Call.IsOpen && !F.is(musl::ReceivesNumber));
    return;
  }
  if (Maps || Attaches)
    noteExecutable(F, constantsAt(F, B, ABI.Arguments[2]),
                   Maps ? PROT_EXEC : SHM_EXEC);
  if (Protects && !F.module().facts().hasSymbol(F.entry(), {"mprotect"}))
    addRequest(F, B, 0);
}

void Finder::visitCall(const Node &F, const Block &B) {
  const Node &Callee = *Graph.calleeAt(F, B);
  const CodeMap &Map = Callee.module().facts();
  if (Map.hasSymbol(Callee.entry(), {"mprotect"}))
    return addRequest(F, B, 0);
  if (Map.hasSymbol(Callee.entry(), {"getauxval"}) &&
      is_contained(constantsAt(F, B, ABI.Arguments[0]).Known, AT_SYSINFO_EHDR))
    Out.CfiObstacle = Graph.describe({F.Id}) +
                      " looks for the vDSO, whose code has no states";
  if (!Map.hasSymbol(Callee.entry(), {"syscall"}))
    return;

  const Choices *Own = Found.registerAt({F.Id, B.Last}, ABI.Arguments[0]);
  Constants Call{Own ? Own->Constants : std::vector<uint64_t>()};
  bool Protects = mayBe(Call, "mprotect") || mayBe(Call, "pkey_mprotect");
  if (Protects || mayBe(Call, "mmap"))
    noteExecutable(Callee, constantsAt(F, B, ABI.Arguments[3]), PROT_EXEC);
  if (Protects)
    addRequest(F, B, 1);
}

/// For where the compiler has recorded no flow.
std::optional<Extent> Finder::addressInRegister(const Request &R) const {
  ValueDomain Domain;
  Interpreter Runner(R.In->function(), Domain);
  std::optional<MachineState> S =
      Runner.solve(Interpreter::Paths::All,
                   Runner.entryState())[R.At - R.In->blocks().data()];
  if (S)
    Runner.execute(*R.At, *S);
  const Range *Own = S ? S->Registers[ABI.Arguments[R.First]].Extent : nullptr;
  if (!Own || !Own->End || Import::at(Own->Begin))
    return std::nullopt;
  return Extent{*Own, R.In->In};
}

bool hasExecutableData(const CodeMap &Map) {
  return any_of(Map.references(), [&](const Layout::Reference &R) {
    return Map.isCode(R.Target) ? Map.namesData(R.Target)
                                : bool(Map.image().rightsAt(R.Target) & PF_X);
  });
}

uint32_t rightsOf(Extent Memory) {
  return Memory.In->File->image().rightsAt(Memory.Begin);
}

void Finder::execute(Extent Data, const Twine &How) {
  const Module &File = *Data.In->File;
  Out.MakesCode = true;
  Out.FlowObstacle = (How + " its own data at " + hex(Data.Begin)).str();
  StringRef Contents = toStringRef(File.facts().constant(Data));
  if (Out.WritesConstants || (rightsOf(Data) & PF_W) || Contents.empty() ||
      File.machine().maySpellSyscall(Contents))
    Out.Open.push_back(Data);
}

void Finder::patch(Extent Code) {
  Out.MakesCode = true;
  Out.FlowObstacle = "it may rewrite " + Code.In->File->describe(Code.Begin);
  Out.Open.push_back(Code);
  for (const Node &F : Graph.routines())
    if (F.In == Code.In && Code.contains(F.entry()))
      Out.Patched.push_back(&F);
}

Mappings Finder::run() {
  bool MayRunData = false;
  for (const Node &N : Graph.nodes()) {
    if (N.What != Node::File)
      continue;
    Out.MakesCode |= N.module().image().hasWritableCode();
    MayRunData |= Out.MakesCode || hasExecutableData(N.module().facts());
  }
  for (const Node &F : Graph.routines()) {
    for (const Block &B : F.blocks()) {
      if (B.What == Block::Syscall)
        visitSite(F, B);
      else if (Graph.calleeAt(F, B))
        visitCall(F, B);
    }
  }
  if (Requests.empty() && !MayRunData)
    return Out;

  std::vector<CallArgument> Addresses;
  for (const Request &R : Requests) {
    Addresses.push_back({R.In, Graph.calleeAt(*R.In, *R.At), R.First});
    // The address of a constant may get there unseen, and this costs no layer.
    Out.WritesConstants |= bool(R.Rights & PROT_WRITE);
  }
  OwnMemory Own = traceOwnMemory(Graph, Addresses);
  auto IsCode = [&](Extent Memory) {
    const CodeMap &Map = Memory.In->File->facts();
    return Map.isCode(Memory.Begin) && !Map.namesData(Memory.Begin);
  };

  for (auto [R, Passed] : zip_equal(Requests, Own.Passed)) {
    if (std::optional<Extent> Direct = addressInRegister(R))
      Passed.push_back(*Direct);
    for (Extent Memory : Passed) {
      if (IsCode(Memory) && (R.Rights & PROT_WRITE))
        patch(Memory);
      else if (!IsCode(Memory) && (R.Rights & PROT_EXEC))
        execute(Memory, Graph.describe({R.In->Id}) + " asks to run");
    }
  }
  for (Extent Memory : Own.Called)
    if (!IsCode(Memory) && (rightsOf(Memory) & PF_X))
      execute(Memory, "it calls");
  for (Extent Memory : Own.StoredTo)
    if (IsCode(Memory) && (rightsOf(Memory) & PF_W))
      patch(Memory);
  return Out;
}

} // namespace

Mappings findMappings(const CallGraph &Graph, Numbers &Found) {
  return Finder(Graph, Found).run();
}

} // namespace sysweir
