// The readers of policies, in JSON and in each kind of section, with the
// summaries that `sysembed inspect` makes of them.

#include "Fuzz.h"
#include "Summary.h"
#include "llvm/Support/CRC.h"

using namespace llvm;
using namespace llvm::support::endian;
using namespace sysweir;
using namespace sysembed;

/// No mutation would get past the size and the checksum. A zero checksum stays.
static std::vector<uint8_t> sealed(Bytes Input) {
  std::vector<uint8_t> Section = Input;
  if (read32le(&Section[offsetof(sysflow_header, checksum)])) {
    write32le(&Section[offsetof(sysflow_header, size)], Section.size());
    write32le(
        &Section[offsetof(sysflow_header, checksum)],
        crc32(Bytes(Section).drop_front(offsetof(sysflow_header, version))));
  }
  return Section;
}

static void readText(Bytes Input) {
  static Scratch Files;
  accepted(decodeNotes(Input));
  std::optional<SetPolicy> Set =
      accepted(readPolicyFile(Files.write("/policy", Input), std::nullopt));
  if (!Set)
    return;
  // What `inspect --json` prints of it must mean the same.
  std::string Written = encodePolicyFile(*Set);
  std::optional<SetPolicy> Again = accepted(readPolicyFile(
      Files.write("/policy", arrayRefFromStringRef(Written)), std::nullopt));
  require(Again && Again->Syscalls == Set->Syscalls &&
          Again->Arguments == Set->Arguments &&
          Again->Gaps.empty() == Set->Gaps.empty());
}

void fuzz(Bytes Input) {
  switch (Input.size() < sizeof(sysfilter_header) ? 0
                                                  : read32le(Input.data())) {
  case SYSFLOW_MAGIC:
    if (std::optional<Policy> P = accepted(decodePolicy(sealed(Input))))
      require(Summary(*P).Sites <= P->States.size());
    break;
  case SFP_MAGIC:
    if (std::optional<CfiPolicy> P = accepted(decodeCfi(sealed(Input))))
      accepted(encodeCfi(*P));
    break;
  case SYSFILTER_MAGIC:
    for (Arch A : {Arch::X86_64, Arch::AArch64})
      if (auto Filters = accepted(decodeFilters(A, sealed(Input))))
        require(accepted(encodeFilters(A, *Filters)) &&
                SetSummary(A, *Filters).Numbers.size() <= UINT16_MAX);
    break;
  default:
    readText(Input);
  }
}
