// SPDX-License-Identifier: MIT

#include "sysweir/Policy.h"
#include "formats/Encoding.h"
#include "llvm/ADT/MapVector.h"
#include <set>

using namespace llvm;

namespace sysweir {

static constexpr uint32_t RangeFlags = SYSFLOW_STATE_ANY | SYSFLOW_STATE_RANGE;

static size_t rowBytes(size_t States) { return divideCeil(States, 64) * 8; }

static uint64_t encodedSize(const sysflow_header &Header) {
  return sizeof(Header) + Header.state_count * sizeof(sysflow_state) +
         Header.landing_count * sizeof(sysflow_landing) +
         Header.row_count * rowBytes(Header.state_count);
}

static Error checkLimits(const Policy &P, const sysflow_header &Header) {
  std::set<std::optional<uint32_t>> Numbers;
  uint64_t Highest = P.Landings.empty() ? 0 : P.Landings.back().Address;
  for (const Policy::State &S : P.States) {
    Numbers.insert(S.Number);
    Highest = std::max(Highest, S.Site);
  }
  const char *WithoutFlow = "link with -fsysweir=origin";
  const std::tuple<const char *, uint64_t, uint64_t, const char *> Limits[] = {
      {"number of states", Header.state_count, SYSFLOW_MAX_STATES,
       "make system calls through a function such as syscall(), which all "
       "callers share, and not inline"},
      {"number of landings", Header.landing_count, SYSFLOW_MAX_LANDINGS,
       WithoutFlow},
      {"number of rows", Header.row_count, SYSFLOW_MAX_ROWS, WithoutFlow},
      {"number of system calls", Numbers.size(), SYSFLOW_MAX_NUMBERS,
       "leave out the numbers that Linux does not have, or read them from a "
       "volatile variable"},
      {"size", encodedSize(Header), SYSFLOW_MAX_SIZE, WithoutFlow},
      {"highest address", Highest, UINT32_MAX,
       "link a PIE, or place the code below 4 GiB"}};
  for (auto [What, Value, Limit, Remedy] : Limits)
    if (Value > Limit)
      return failure("the policy's " + Twine(What) + ", " + Twine(Value) +
                     ", is past the kernel's limit of " + Twine(Limit) + ": " +
                     Remedy);
  return Error::success();
}

Expected<std::vector<uint8_t>> encodePolicy(const Policy &P) {
  MapVector<Policy::Row, uint32_t> Rows;
  auto RowNumber = [&](const Policy::Row &Row) -> uint32_t {
    if (!P.hasFlow())
      return 0;
    // The map keeps the empty vector for itself.
    return Rows.insert({Row.empty() ? Policy::Row(1) : Row, Rows.size()})
        .first->second;
  };

  sysflow_header Header = {};
  std::vector<uint8_t> Out(sizeof(Header));
  Header.start_row = RowNumber(P.Start);
  Header.handler_row = RowNumber(P.Handler);
  for (const Policy::State &S : P.States) {
    uint32_t Open = S.Size ? RangeFlags : SYSFLOW_STATE_ANY;
    append(Out, sysflow_state{uint32_t(S.Site), S.Number.value_or(S.Size),
                              S.Number ? 0 : Open, RowNumber(S.Next)});
  }
  for (const Policy::Landing &L : P.Landings)
    append(Out, sysflow_landing{uint32_t(L.Address), RowNumber(L.Next)});

  Header.magic = SYSFLOW_MAGIC;
  Header.version = SYSFLOW_VERSION;
  Header.arch = auditArch(P.Architecture);
  Header.flags = P.RefusesLibraries ? SYSFLOW_FLAG_NO_LIBRARIES : 0;
  Header.layers = P.Layers;
  Header.log_layers = P.LogLayers;
  Header.state_count = P.States.size();
  Header.landing_count = P.Landings.size();
  Header.row_count = Rows.size();
  if (Error E = checkLimits(P, Header))
    return std::move(E);

  for (const Policy::Row &Row : make_first_range(Rows)) {
    size_t Begin = Out.size();
    Out.resize(Begin + rowBytes(P.States.size()));
    for (unsigned State : Row.set_bits())
      Out[Begin + State / 8] |= 1 << State % 8;
  }
  seal(Out, Header);
  return Out;
}

static Error checkHeader(const sysflow_header &Header) {
  if (Header.state_count > SYSFLOW_MAX_STATES ||
      Header.landing_count > SYSFLOW_MAX_LANDINGS ||
      Header.row_count > SYSFLOW_MAX_ROWS || Header.size != encodedSize(Header))
    return damaged("wrong size");
  if ((Header.flags & ~SYSFLOW_FLAG_NO_LIBRARIES) || Header.reserved[0] ||
      Header.reserved[1] ||
      (Header.layers & ~(SYSWEIR_LAYER_ORIGIN | SYSWEIR_LAYER_FLOW)))
    return failure("policy with an unknown flag or layer: use a newer Sysweir");
  if (!Header.layers || (Header.log_layers & ~Header.layers))
    return damaged("bad choice of layers");
  if (Header.arch != AUDIT_ARCH_X86_64 && Header.arch != AUDIT_ARCH_AARCH64)
    return damaged("unknown architecture");
  return Error::success();
}

Expected<Policy> decodePolicy(Bytes Section) {
  Bytes In = Section;
  sysflow_header Header = {};
  if (Error E = takeHeader<sysflow_header>(In, SYSFLOW_MAGIC, SYSFLOW_VERSION)
                    .moveInto(Header))
    return std::move(E);
  if (Error E = checkHeader(Header))
    return std::move(E);

  Policy P;
  P.Architecture =
      Header.arch == AUDIT_ARCH_X86_64 ? Arch::X86_64 : Arch::AArch64;
  P.RefusesLibraries = Header.flags & SYSFLOW_FLAG_NO_LIBRARIES;
  P.Layers = Header.layers;
  P.LogLayers = Header.log_layers;

  size_t RowSize = rowBytes(Header.state_count);
  Bytes Rows = Section.take_back(Header.row_count * RowSize);
  bool Sound = true;
  auto Row = [&](uint32_t Number) {
    Sound &= P.hasFlow() ? Number < Header.row_count : !Number;
    Policy::Row Result(P.hasFlow() && Sound ? Header.state_count : 0);
    for (unsigned State = 0; State < Result.size(); ++State)
      Result[State] = Rows[Number * RowSize + State / 8] >> State % 8 & 1;
    return Result;
  };

  P.Start = Row(Header.start_row);
  P.Handler = Row(Header.handler_row);
  for (uint32_t I = 0; I < Header.state_count; ++I) {
    auto S = take<sysflow_state>(In);
    Sound &= S.flags <= SYSFLOW_STATE_ANY || S.flags == RangeFlags;
    P.States.push_back({S.site, S.flags ? std::nullopt : std::optional(S.nr),
                        Row(S.row), S.flags == RangeFlags ? S.nr : 0});
  }
  for (uint32_t I = 0; I < Header.landing_count; ++I) {
    auto L = take<sysflow_landing>(In);
    P.Landings.push_back({L.address, Row(L.row)});
  }
  if (!Sound)
    return damaged("a state has an unknown flag, or a row that does not exist");
  return P;
}

} // namespace sysweir
