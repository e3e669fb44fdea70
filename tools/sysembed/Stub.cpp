// SPDX-License-Identifier: MIT

#include "Stub.h"
#include "stub/stub.h"
#include "sysweir/Errors.h"
#include "llvm/Support/xxhash.h"
#include <linux/prctl.h>

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static_assert(offsetof(InjectedHeader, Instructions) == INSTRUCTIONS &&
              offsetof(InjectedHeader, Flags) == FLAGS &&
              offsetof(InjectedHeader, Entry) == ENTRY &&
              sizeof(InjectedHeader) == HEADER_SIZE);

// The build assembles stub/*.S into these.
static constexpr uint8_t X86Code[] = {
#include "x86_64.inc"
};
static constexpr uint8_t AArch64Code[] = {
#include "aarch64.inc"
};

template <typename T> static Bytes bytesOf(const T &Items) {
  return {reinterpret_cast<const uint8_t *>(std::data(Items)),
          std::size(Items) * sizeof(Items[0])};
}

static std::array<sock_filter, PREAMBLE_LENGTH> preamble(Arch A, uint32_t Tag) {
  constexpr uint16_t Load = BPF_LD | BPF_W | BPF_ABS,
                     Is = BPF_JMP | BPF_JEQ | BPF_K;
  return {{BPF_STMT(Load, offsetof(seccomp_data, nr)),
           // What a tracer makes of a call that it skips.
           BPF_JUMP(Is, UINT32_MAX, 0, 1),
           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
           BPF_JUMP(Is, *syscallNumber(A, "prctl"), 0, 5),
           BPF_STMT(Load, offsetof(seccomp_data, args[0])),
           BPF_JUMP(Is, PR_GET_SECCOMP, 0, 3),
           BPF_STMT(Load, offsetof(seccomp_data, args[1])),
           BPF_JUMP(Is, Tag, 0, 1),
           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | INSTALLED)}};
}

Expected<std::vector<uint8_t>>
buildStub(const Image &Program, const BpfProgram &Bpf, bool SpecAllow) {
  if (Bpf.size() + PREAMBLE_LENGTH > BPF_MAXINSNS)
    return failure("the set needs " + Twine(Bpf.size() + PREAMBLE_LENGTH) +
                   " instructions, past seccomp's limit of " +
                   Twine(BPF_MAXINSNS));
  Arch A = Program.arch();
  std::vector<uint8_t> Section =
      (A == Arch::X86_64 ? Bytes(X86Code) : Bytes(AArch64Code)).vec();
  auto &Header = *reinterpret_cast<InjectedHeader *>(Section.data());
  Header.Magic = InjectedHeader::OurMagic;
  Header.Version = InjectedHeader::OurVersion;
  Header.Instructions = Bpf.size();
  // A library's constructor may have started threads.
  Header.Flags = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_LOG |
                 (SpecAllow ? SECCOMP_FILTER_FLAG_SPEC_ALLOW : 0);

  // A program that asks for itself passes zero, which no tag is.
  uint32_t Tag = (xxh3_64bits(bytesOf(Bpf)) + Header.Flags) | 1U << 31;
  const uint32_t Words[] = {Tag, Program.hasLoader()};
  static_assert(sizeof(Words) == PROGRAM);
  append_range(Section, bytesOf(Words));
  append_range(Section, bytesOf(preamble(A, Tag)));
  append_range(Section, bytesOf(Bpf));
  return Section;
}

void addStubCalls(AllowedCalls &Calls) {
  for (StringRef Name : {"newfstatat", "prctl", "seccomp"})
    Calls.add(syscallNumber(Calls.Architecture, Name));
}

} // namespace sysembed
