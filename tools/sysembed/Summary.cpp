// SPDX-License-Identifier: MIT

#include "Summary.h"
#include "sysweir/Errors.h"
#include "sysweir/Machine.h"
#include "llvm/ADT/DenseMap.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

using Call = std::optional<uint32_t>;

/// No number stands for all that have a name.
static Names namesOf(Arch A, const std::set<Call> &Numbers) {
  Names Result;
  for (Call Each : Numbers) {
    if (Each)
      Result.insert(syscallName(A, *Each));
    else
      for (const Syscall &Any : allSyscalls(A))
        Result.insert(Any.Name.str());
  }
  return Result;
}

Names namesIn(const Policy &P, const Policy::Row &Row) {
  std::set<Call> Numbers;
  for (unsigned State : Row.set_bits())
    Numbers.insert(P.States[State].Number);
  return namesOf(P.Architecture, Numbers);
}

Names namesIn(const AllowedCalls &Calls) {
  return namesOf(Calls.Architecture,
                 {Calls.Syscalls.begin(), Calls.Syscalls.end()});
}

/// Each state counts once, so that more splits cannot flatter it. The splits
/// that only handlers enter count where a state has no other.
static double meanNext(const Policy &P) {
  Machine Walker(P);
  DenseMap<Policy::Row, size_t> CountByRow;
  auto Count = [&](const Policy::Row &Row) {
    auto [Known, IsNew] = CountByRow.try_emplace(Row);
    return IsNew ? Known->second = namesIn(P, Row).size() : Known->second;
  };
  DenseMap<const Policy::State *, std::pair<double, double>> Sums;
  for (auto Arriving : {Machine::Signals::None, Machine::Signals::Any}) {
    decltype(Sums) Earlier = Sums;
    for (const Machine::Move &M : Walker.walk(Walker.start(), Arriving)) {
      if (M.IsCall && !Earlier.contains(Walker.state(M.To))) {
        Sums[Walker.state(M.To)].first += double(Count(Walker.next(M.To)));
        ++Sums[Walker.state(M.To)].second;
      }
    }
  }
  double Total = 0;
  for (const Policy::State &S : P.States)
    Total += Sums.contains(&S) ? Sums[&S].first / Sums[&S].second
                               : double(Count(S.Next));
  return P.States.empty() ? 0 : Total / double(P.States.size());
}

Summary::Summary(const Policy &P) {
  std::set<uint64_t> Addresses;
  std::map<Call, Policy::Row> NextByNumber;
  for (const Policy::State &S : P.States) {
    Addresses.insert(S.Site);
    if (!S.Number)
      OpenSites.push_back(S);
    NextByNumber[S.Number] |= S.Next;
    for (unsigned I = 0; S.Number && I < SYSWEIR_ARGUMENTS; ++I)
      Scalars += argumentMask(P.Architecture, *S.Number, I) != 0;
    ConstrainedScalars += S.Arguments.size();
  }
  for (const auto &[From, Row] : NextByNumber) {
    Names Next = namesIn(P, Row);
    for (const std::string &Name : namesOf(P.Architecture, {From})) {
      Syscalls.insert(Name);
      if (P.hasFlow())
        Transitions[Name].insert(Next.begin(), Next.end());
    }
  }
  Sites = Addresses.size();
  if (!P.hasFlow())
    return;
  MeanNext = meanNext(P);
  Machine Walker(P);
  for (const std::vector<Machine::Cursor> &Cursors : Walker.phases())
    Phases.push_back(Walker.reach(Cursors));
}

static std::string actionName(uint32_t Action) {
  switch (Action) {
  case SECCOMP_RET_LOG:
    return "log";
  case SECCOMP_RET_ERRNO:
  case SECCOMP_RET_TRACE:
  case SECCOMP_RET_USER_NOTIF:
    return "errno";
  case SECCOMP_RET_TRAP:
    return "trap";
  default:
    return "kill";
  }
}

/// Stands for the numbers that a filter does not mention.
static constexpr uint32_t Unassigned = 0x3fffffff;

/// The calls with a name, and the other numbers that a filter singles out.
static SyscallSet candidates(Arch A, ArrayRef<Filter> Filters) {
  SyscallSet Numbers = {Unassigned};
  for (const Syscall &S : allSyscalls(A))
    Numbers.insert(S.Number);
  for (const Filter &F : Filters) {
    SyscallSet Tried;
    if (const auto *X = std::get_if<Xfilter>(&F.Rules))
      Numbers.insert(X->Allowed.begin(), X->Allowed.end());
    else if (!mayAllow(F, A, Unassigned))
      for (sock_filter I : std::get<BpfProgram>(F.Rules))
        for (uint32_t N = I.k; BPF_CLASS(I.code) == BPF_JMP &&
                               Numbers.size() < SYSFLOW_MAX_NUMBERS &&
                               Tried.insert(N).second && mayAllow(F, A, N);
             ++N)
          Numbers.insert(N);
  }
  return Numbers;
}

SetSummary::SetSummary(Arch A, ArrayRef<Filter> Filters) {
  if (Filters.empty())
    return;
  for (uint32_t Number : candidates(A, Filters)) {
    bool Sometimes = true, Always = true;
    for (const Filter &F : Filters) {
      std::set<uint32_t> Possible = possibleActions(F, A, Number);
      Sometimes &= mayAllow(F, A, Number);
      Possible.erase(SECCOMP_RET_ALLOW);
      Always &= Possible.empty();
      if (hasFallback(A, Number))
        Possible.erase(SECCOMP_RET_TRACE);
      for (uint32_t Action : Possible)
        Actions.insert(actionName(Action));
    }
    if (!Sometimes || Number == Unassigned)
      continue;
    Numbers.insert(Number);
    Syscalls.insert(syscallName(A, Number));
    if (!Always)
      Conditional.insert(syscallName(A, Number));
  }
}

std::vector<std::string> hazardsOf(const Names &Syscalls, bool HasExecFilter,
                                   bool HasSites) {
  std::vector<std::string> Warnings;
  bool CanExec = Syscalls.count("execve") || Syscalls.count("execveat");
  if (CanExec && HasSites)
    Warnings.emplace_back("it can exec, and origin and flow end there: the "
                          "next program has its own policy or none");
  if (CanExec && HasExecFilter)
    Warnings.emplace_back(
        "it can exec: an unsigned program inherits this set and may need more, "
        "and a signed one replaces it with its own");
  if (Syscalls.count("io_uring_setup"))
    Warnings.emplace_back(
        "it can set up io_uring, which does I/O without system calls");
  return Warnings;
}

std::string describeStep(Input &File, const Step &S) {
  std::string Function = printable(S.Function);
  std::string Text;
  raw_string_ostream Out(Text);
  switch (S.What) {
  case Step::Start:
    Out << "the program starts in " << Function;
    break;
  case Step::Signal:
    Out << "a signal arrives";
    break;
  case Step::Call:
    Out << "calls " << Function;
    break;
  case Step::CallThroughPointer:
    Out << "calls " << Function << " through a pointer";
    break;
  case Step::Return:
    Out << "returns to " << Function;
    break;
  case Step::LongJump:
    Out << "jumps back to a setjmp in " << Function;
    break;
  case Step::Throw:
    Out << "an exception unwinds to " << Function;
    break;
  case Step::Syscall:
    Out << Function << " makes " << syscallName(File.image().arch(), S.Number)
        << (S.Address ? " at " + hex(S.Address) : "");
    break;
  }
  if (std::string Line = S.Address ? File.sourceLineAt(S.Address) : "";
      !Line.empty())
    Out << " (" << Line << ')';
  return Text;
}

std::string describeOpenSite(Input &File, const Policy &P,
                             const Policy::State &Open) {
  if (Open.Size)
    return "code that it writes or keeps as data, in the " +
           std::to_string(Open.Size) + " bytes at " + hex(Open.Site) +
           ", may make any system call";
  if (Open.Site == Policy::GeneratedSite)
    return "origin only logs, so generated code may make any system call";
  const Policy::Module *Library = P.libraryAt(Open.Site);
  std::string Function =
      Library ? printable(Library->Path) : File.functionAt(Open.Site);
  return "the site " + hex(Open.Site - (Library ? Library->Address : 0)) +
         (Function.empty() ? "" : " in " + Function) +
         " takes its number at run time, so it may make any system call";
}

std::vector<std::string> layerNames(bool WithSet, uint32_t Layers) {
  std::vector<std::string> Result(WithSet, "set");
  for (const Layer &L : AllLayers)
    if (Layers & L.Bit)
      Result.push_back(L.Name.str());
  return Result;
}

std::string abridged(const Names &Syscalls) {
  constexpr size_t Shown = 12;
  if (Syscalls.size() <= Shown)
    return Syscalls.empty() ? "nothing" : join(Syscalls, " ");
  return join(Syscalls.begin(), std::next(Syscalls.begin(), Shown), " ") +
         " and " + std::to_string(Syscalls.size() - Shown) + " more";
}

} // namespace sysembed
