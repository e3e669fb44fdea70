// SPDX-License-Identifier: MIT
//
// Writes and reads a .sfp section.

#include "sysweir/Cfi.h"
#include "formats/Encoding.h"

using namespace llvm;

namespace sysweir {

/// Each table with its count, in the order of the section.
template <typename PolicyT, typename Fn>
static void forEachTable(PolicyT &P, sfp_header &Header, Fn Each) {
  Each(P.States, Header.state_count);
  Each(P.Ranges, Header.range_count);
  Each(P.Sites, Header.site_count);
  Each(P.Links, Header.link_count);
  Each(P.Patches, Header.patch_count);
  Each(P.Classes, Header.class_count);
}

Expected<std::vector<uint8_t>> encodeCfi(const CfiPolicy &P) {
  sfp_header Header = {};
  Header.magic = SFP_MAGIC;
  Header.version = SFP_VERSION;
  Header.arch = AUDIT_ARCH_AARCH64;
  Header.log_layers = P.OnlyLogs ? SYSWEIR_LAYER_CFI : 0;
  Header.handler_state = P.HandlerState;

  std::vector<uint8_t> Out(sizeof(Header));
  size_t Most = 0;
  forEachTable(P, Header, [&](const auto &Table, uint32_t &Count) {
    Count = Table.size();
    Most = std::max(Most, Table.size());
    for (const auto &Record : Table)
      append(Out, Record);
  });
  if (Most > SFP_MAX_RECORDS || Out.size() > SFP_MAX_SIZE)
    return failure(
        "the program is too large for cfi: the kernel's limits are " +
        Twine(SFP_MAX_RECORDS) + " records of a kind and " +
        Twine(SFP_MAX_SIZE) + " bytes");
  seal(Out, Header);
  return Out;
}

Expected<CfiPolicy> decodeCfi(Bytes Section) {
  sfp_header Header = {};
  if (Error E = takeHeader<sfp_header>(Section, SFP_MAGIC, SFP_VERSION)
                    .moveInto(Header))
    return std::move(E);
  if (Header.flags || Header.reserved ||
      (Header.log_layers & ~SYSWEIR_LAYER_CFI))
    return failure("policy with an unknown flag or layer: use a newer Sysweir");

  CfiPolicy P{Header.log_layers != 0, Header.handler_state};
  bool Fits = true;
  forEachTable(P, Header, [&](auto &Table, uint32_t Count) {
    using Record = typename std::decay_t<decltype(Table)>::value_type;
    Fits &= Count <= Section.size() / sizeof(Record);
    while (Fits && Table.size() < Count)
      Table.push_back(take<Record>(Section));
  });
  if (!Fits || !Section.empty())
    return damaged("wrong size");
  return P;
}

} // namespace sysweir
