// SPDX-License-Identifier: MIT

#include "Input.h"
#include "Commands.h"
#include "Summary.h"
#include "sysweir/Errors.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

Expected<std::unique_ptr<Input>> Input::open(StringRef Path) {
  Expected<std::unique_ptr<MemoryBuffer>> File = readRegularFile(Path);
  if (!File)
    return File.takeError();
  Expected<Image> Program =
      Image::parse(arrayRefFromStringRef((*File)->getBuffer()));
  if (!Program)
    return fileError(Path, Program.takeError());
  return std::unique_ptr<Input>(
      new Input(Path, std::move(*File), std::move(*Program)));
}

Expected<Policy> Input::policy() const {
  std::optional<Bytes> Section = Program.policy();
  if (!Section)
    return Policy{Program.arch()};
  Expected<Policy> Carried = decodePolicy(*Section);
  if (!Carried)
    return fileError(Path, Carried.takeError());
  if (Carried->Architecture != Program.arch())
    return fileError(Path, failure("its policy is for another architecture"));
  return Carried;
}

void Confinement::narrow(AllowedCalls &Calls) const {
  for (const Filter &F : concat<const Filter>(Filters, Denials))
    sysweir::narrow(Calls, F);
}

AllowedCalls Confinement::allowed(const Image &Program) const {
  AllowedCalls Calls = Sites.calls();
  Calls.LoadsLibraries = Program.hasLoader();
  if (!Sites.Layers && Filters.empty())
    Calls.add(std::nullopt);
  else if (!Sites.Layers)
    Calls.Syscalls = SetSummary(Program.arch(), Filters).Numbers;
  narrow(Calls);
  return Calls;
}

/// The powers and socket families that it takes away whole, and its other
/// calls.
static Names namesDeniedBy(const Filter &Denial, Arch A, bool LoadsLibraries) {
  AllowedCalls Left{A, {}, {}, LoadsLibraries}, Rest = Left;
  Left.add(std::nullopt);
  Rest.add(std::nullopt);
  narrow(Left, Denial);
  Names Denied, Kept = powersOf(Left);
  for (const Grant &G : allGrants(A, LoadsLibraries)) {
    if (!Kept.count(G.Power.str())) {
      Denied.insert(G.Power.str());
      Rest.remove(G.Number);
    }
  }
  for (StringRef Family : allSocketFamilies()) {
    std::vector<Grant> Grants = cantFail(parseGrants(A, false, Family));
    if (Left.Syscalls.count(Grants[0].Number) &&
        !Left.allows(Grants[0].Number, 0, Grants[0].When)) {
      Denied.insert(Family.str());
      Rest.remove(Grants[1].Number);
    }
  }
  for (uint32_t Number : Rest.Syscalls)
    if (!Left.Syscalls.count(Number))
      Denied.insert(syscallName(A, Number));
  return Denied;
}

Expected<Confinement> Input::confinement() const {
  Confinement Result;
  if (Error E = policy().moveInto(Result.Sites))
    return std::move(E);
  if (std::optional<Bytes> Section = Program.cfiPolicy())
    if (Error E = decodeCfi(*Section).moveInto(Result.Cfi))
      return fileError(Path, std::move(E));
  if (Program.hasDamagedSections() && !Result.Sites.Layers)
    return fileError(
        Path, failure("truncated, or its section headers are damaged: the "
                      "kernel will find no filter in it"));
  if (Error E = decodeNotes(Program.filterNotes()).moveInto(Result.Notes))
    return fileError(Path + ": " + FilterNotesSection, std::move(E));
  Result.Notes.Architecture = Program.arch();
  if (Error E = Result.Notes.parseDenied().takeError())
    return fileError(Path + ": " + FilterNotesSection, std::move(E));
  if (Bytes Section = Program.injected(); !Section.empty()) {
    const auto &Header =
        *reinterpret_cast<const InjectedHeader *>(Section.data());
    Filter &F = Result.Filters.emplace_back();
    F.SpecAllow = Header.Flags & SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    Result.IsInjected = true;
    if (Error E = decodeBpf(Section.take_back(Header.Instructions *
                                              sizeof(sock_filter)))
                      .moveInto(F.Rules))
      return fileError(Path + ": " + InjectedSection, std::move(E));
    return Result;
  }
  if (Program.filters().empty()) {
    Result.Notes = SetPolicy(Program.arch());
    return Result;
  }
  if (Program.filters().size() > 1)
    return fileError(
        Path, failure("carries more than one filter section, which the kernel "
                      "will refuse: embed again"));
  auto All = decodeFilters(Program.arch(), Program.filters()[0]);
  if (!All)
    return fileError(Path, All.takeError());
  for (Filter &F : *All) {
    if (F.IsDenial)
      Result.Notes.Denied.merge(
          namesDeniedBy(F, Program.arch(), Program.hasLoader()));
    (F.IsDenial ? Result.Denials : Result.Filters).push_back(std::move(F));
  }
  if (Error E = Result.Notes.parseDenied().takeError())
    return fileError(Path, std::move(E));
  return Result;
}

Expected<Analysis> Input::repeatLink(const Policy &Carried) {
  if (Program.facts().empty())
    return fileError(Path, failure("stripped of its facts: use the file "
                                   "as it was linked, without -s"));
  if (Error E = decodeFacts(Program.facts()).moveInto(Known))
    return fileError(Path, std::move(E));
  Expected<Analysis> Result =
      Analysis::run(contents(), Known, Carried.LogLayers);
  if (!Result)
    return fileError(Path, Result.takeError());
  return Result;
}

Execs Input::execs(const Policy &Carried) {
  std::optional<Analysis> Again = expectedToStdOptional(repeatLink(Carried));
  return Again ? Again->execs() : Execs();
}

Expected<Analysis> Input::analyze(const Policy &Carried) {
  Expected<Analysis> Result = repeatLink(Carried);
  if (!Result)
    return Result;
  std::optional<std::vector<uint8_t>> Again =
      expectedToStdOptional(encodePolicy(Result->policy(Carried.Layers)));
  if (!Again || Program.policy() != Bytes(*Again))
    warn("another version of Sysweir made this policy, or the file has changed "
         "since; the paths are today's");
  return Result;
}

} // namespace sysembed
