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
    uint32_t Flags = F.SpecAllow ? SYSFILTER_FLAG_SPEC_ALLOW : 0;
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
  if ((Record.flags & ~SYSFILTER_FLAG_SPEC_ALLOW) ||
      (Record.type != SYSFILTER_TYPE_XFILTER &&
       Record.type != SYSFILTER_TYPE_SECCOMP))
    return failure("filter of an unknown type or flag: use a newer Sysweir");
  bool SpecAllow = Record.flags;

  if (Record.type == SYSFILTER_TYPE_SECCOMP) {
    if (Record.action)
      return damaged("a program has an action");
    Expected<BpfProgram> Program = decodeBpf(Contents);
    if (!Program)
      return damaged(toString(Program.takeError()));
    return Filter{std::move(*Program), SpecAllow};
  }

  if (Contents.size() % 8 || Contents.size() > XFILTER_NUMBERS / 8 ||
      Record.action < XFILTER_ACTION_LOG || Record.action > XFILTER_ACTION_KILL)
    return damaged("an xfilter's size or action is bad");
  Xfilter X{{}, Record.action};
  for (uint32_t Number = 0; Number < Contents.size() * 8; ++Number)
    if (Contents[Number / 8] >> Number % 8 & 1)
      X.Allowed.insert(Number);
  return Filter{std::move(X), SpecAllow};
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
