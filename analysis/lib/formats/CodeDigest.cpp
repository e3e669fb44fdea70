// SPDX-License-Identifier: MIT

#include "sysweir/Policy.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/SHA256.h"

using namespace llvm;

namespace sysweir {

std::optional<Policy::Digest> digestOfCode(Bytes Contents) {
  StringRef File = toStringRef(Contents);
  SHA256 Hash;
  unsigned Segments = 0;
  for (const object::ELF64LE::Phdr &H : cantFail(
           cantFail(object::ELF64LEFile::create(File)).program_headers())) {
    bool IsCode = H.p_type == ELF::PT_LOAD && (H.p_flags & ELF::PF_X);
    if (!IsCode && H.p_type != ELF::PT_NOTE)
      continue;
    Segments += IsCode;
    if (H.p_offset > File.size() || H.p_filesz > File.size() - H.p_offset ||
        Segments > SYSFLOW_MAX_CODE_SEGMENTS)
      return std::nullopt;
    uint64_t Alignment = IsCode ? SYSFLOW_CODE_ALIGNMENT : 1,
             Slack = H.p_offset % Alignment,
             Place[] = {H.p_vaddr - Slack,
                        alignTo(H.p_filesz + Slack, Alignment)};
    if (IsCode)
      Hash.update(StringRef(reinterpret_cast<char *>(Place), sizeof(Place)));
    StringRef Held = File.substr(H.p_offset - Slack, Place[1]);
    Hash.update(Held);
    Hash.update(std::string(Place[1] - Held.size(), '\0'));
  }
  return Hash.final();
}

} // namespace sysweir
