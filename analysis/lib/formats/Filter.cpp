// SPDX-License-Identifier: MIT

#include "sysweir/Filter.h"
#include "formats/Encoding.h"
#include <array>
#include <cerrno>

using namespace llvm;

namespace sysweir {

uint32_t seccompResult(uint32_t XfilterAction) {
  if (XfilterAction == XFILTER_ACTION_LOG)
    return SECCOMP_RET_LOG;
  if (XfilterAction == XFILTER_ACTION_ERRNO)
    return SECCOMP_RET_ERRNO | ENOSYS;
  return SECCOMP_RET_KILL_PROCESS;
}

std::set<uint32_t> possibleActions(const Filter &F, Arch A, uint32_t Number) {
  const auto *X = std::get_if<Xfilter>(&F.Rules);
  if (!X)
    return possibleActions(std::get<BpfProgram>(F.Rules), A, Number);
  if (X->Allowed.count(Number))
    return {SECCOMP_RET_ALLOW};
  return {seccompResult(X->Action) & SECCOMP_RET_ACTION_FULL};
}

bool mayAllow(const Filter &F, Arch A, uint32_t Number) {
  std::set<uint32_t> Actions = possibleActions(F, A, Number);
  return Actions.count(SECCOMP_RET_ALLOW) ||
         (Actions.count(SECCOMP_RET_TRACE) && hasFallback(A, Number));
}

/// Halves \p Some until the program treats each part alike, or \p Budget ends.
static void findAllowed(const BpfProgram &Program, Arch A, Selector Of,
                        Rule Some, unsigned &Budget, Rules &Found) {
  std::set<uint32_t> Actions =
      possibleActions(Program, A, Of.Number, Of.Argument, Some);
  uint64_t Unknown = argumentMask(A, Of.Number, Of.Argument) & ~Some.Mask;
  if (!Actions.count(SECCOMP_RET_ALLOW))
    return;
  if (Actions.size() == 1 || !Unknown || !Budget)
    return Found.push_back(Some);
  --Budget;
  uint64_t Bit = bit_floor(Unknown);
  for (uint64_t Value : {Some.Value, Some.Value | Bit})
    findAllowed(Program, A, Of, {Some.Mask | Bit, Value}, Budget, Found);
}

void narrow(AllowedCalls &Calls, const Filter &F) {
  Arch A = Calls.Architecture;
  for (uint32_t Number : SyscallSet(Calls.Syscalls))
    if (!mayAllow(F, A, Number))
      Calls.remove(Number);
  const auto *Program = std::get_if<BpfProgram>(&F.Rules);
  if (!Program)
    return;
  for (bool LoadsLibraries : {false, true})
    for (const Grant &G : allGrants(A, LoadsLibraries))
      if (!possibleActions(*Program, A, G.Number, G.Argument, G.When)
               .count(SECCOMP_RET_ALLOW))
        Calls.remove(G.Number, G.Argument, G.When);
  for (Selector Each : filteredSelectors(A)) {
    unsigned Budget = 32 * SYSFLOW_MAX_CHOICES;
    Rules Found;
    findAllowed(*Program, A, Each, {}, Budget, Found);
    if (Found.size() <= SYSFLOW_MAX_CHOICES && Budget)
      Calls.restrict(Each.Number, Each.Argument, Found);
  }
}

/// It is no sandbox, so it leaves the store-bypass mitigation as it is.
Expected<Filter> makeDenial(Arch A, ArrayRef<Grant> Denied) {
  Filter Denial{{}, /*SpecAllow=*/true, /*IsDenial=*/true};
  if (Error E = compileDenial(A, Denied).moveInto(Denial.Rules))
    return std::move(E);
  return Denial;
}

static Error checkLimits(ArrayRef<Filter> Filters) {
  size_t Instructions = 0;
  for (const Filter &F : Filters)
    if (const auto *Program = std::get_if<BpfProgram>(&F.Rules))
      Instructions += Program->size();
  if (Filters.size() > SYSFILTER_MAX_RECORDS ||
      Instructions > SYSFILTER_MAX_INSTRUCTIONS)
    return failure("past the kernel's limit of " +
                   Twine(SYSFILTER_MAX_RECORDS) + " filters with " +
                   Twine(SYSFILTER_MAX_INSTRUCTIONS) + " instructions");
  return Error::success();
}

Expected<std::vector<uint8_t>> encodeFilters(Arch A, ArrayRef<Filter> Filters) {
  if (Error E = checkLimits(Filters))
    return std::move(E);
  std::vector<uint8_t> Out(sizeof(sysfilter_header));
  for (const Filter &F : Filters) {
    uint32_t Flags = (F.SpecAllow ? SYSFILTER_FLAG_SPEC_ALLOW : 0) |
                     (F.IsDenial ? SYSFILTER_FLAG_DENIAL : 0);
    if (const auto *Program = std::get_if<BpfProgram>(&F.Rules)) {
      append(Out,
             sysfilter_record{SYSFILTER_TYPE_SECCOMP,
                              uint32_t(Program->size() * sizeof(sock_filter)),
                              0, Flags});
      for (sock_filter Instruction : *Program)
        append(Out, Instruction);
      continue;
    }

    const auto &X = std::get<Xfilter>(F.Rules);
    std::array<uint8_t, XFILTER_NUMBERS / 8> Bitmap = {};
    for (uint32_t Number : X.Allowed) {
      if (Number >= XFILTER_NUMBERS)
        return failure("an xfilter holds the numbers 0 to " +
                       Twine(XFILTER_NUMBERS - 1) + "; for " +
                       syscallName(A, Number) + " use the type seccomp");
      Bitmap[Number / 8] |= 1 << Number % 8;
    }
    append(Out, sysfilter_record{SYSFILTER_TYPE_XFILTER, sizeof(Bitmap),
                                 X.Action, Flags});
    append(Out, Bitmap);
  }

  sysfilter_header Header = {};
  Header.magic = SYSFILTER_MAGIC;
  Header.version = SYSFILTER_VERSION;
  Header.arch = auditArch(A);
  Header.record_count = Filters.size();
  seal(Out, Header);
  return Out;
}

static Expected<Filter> decodeRecord(const sysfilter_record &Record,
                                     Bytes Contents) {
  if ((Record.flags & ~(SYSFILTER_FLAG_SPEC_ALLOW | SYSFILTER_FLAG_DENIAL)) ||
      (Record.type != SYSFILTER_TYPE_XFILTER &&
       Record.type != SYSFILTER_TYPE_SECCOMP))
    return failure("filter of an unknown type or flag: use a newer Sysweir");
  bool SpecAllow = Record.flags & SYSFILTER_FLAG_SPEC_ALLOW,
       IsDenial = Record.flags & SYSFILTER_FLAG_DENIAL;

  if (Record.type == SYSFILTER_TYPE_SECCOMP) {
    if (Record.action)
      return damaged("a program has an action");
    Expected<BpfProgram> Program = decodeBpf(Contents);
    if (!Program)
      return damaged(toString(Program.takeError()));
    return Filter{std::move(*Program), SpecAllow, IsDenial};
  }

  if (Contents.size() % 8 || Contents.size() > XFILTER_NUMBERS / 8 ||
      Record.action < XFILTER_ACTION_LOG || Record.action > XFILTER_ACTION_KILL)
    return damaged("an xfilter's size or action is bad");
  Xfilter X{{}, Record.action};
  for (uint32_t Number = 0; Number < Contents.size() * 8; ++Number)
    if (Contents[Number / 8] >> Number % 8 & 1)
      X.Allowed.insert(Number);
  return Filter{std::move(X), SpecAllow, IsDenial};
}

Expected<std::vector<Filter>> decodeFilters(Arch A, Bytes Section) {
  Expected<sysfilter_header> Header =
      takeHeader<sysfilter_header>(Section, SYSFILTER_MAGIC, SYSFILTER_VERSION);
  if (!Header)
    return Header.takeError();
  if (Header->flags)
    return failure("filter with an unknown flag: use a newer Sysweir");
  if (Header->arch != auditArch(A))
    return failure("its filter is for another architecture");
  if (!Header->record_count || Header->record_count > SYSFILTER_MAX_RECORDS)
    return damaged("bad number of filters");

  std::vector<Filter> Filters(Header->record_count);
  for (Filter &F : Filters) {
    if (Section.size() < sizeof(sysfilter_record))
      return damaged("a filter is missing");
    auto Record = take<sysfilter_record>(Section);
    if (Record.size > Section.size())
      return damaged("a filter runs past the section");
    if (Error E =
            decodeRecord(Record, Section.take_front(Record.size)).moveInto(F))
      return std::move(E);
    Section = Section.drop_front(Record.size);
  }
  if (!Section.empty())
    return damaged("bytes after the last filter");
  if (Error E = checkLimits(Filters))
    return std::move(E);
  return Filters;
}

} // namespace sysweir
