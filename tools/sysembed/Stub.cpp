// SPDX-License-Identifier: MIT

#include "Stub.h"
#include "stub/stub.h"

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

std::vector<uint8_t> buildStub(Arch A, const BpfProgram &Bpf, bool SpecAllow) {
  std::vector<uint8_t> Section =
      (A == Arch::X86_64 ? Bytes(X86Code) : Bytes(AArch64Code)).vec();
  auto &Header = *reinterpret_cast<InjectedHeader *>(Section.data());
  Header.Magic = InjectedHeader::OurMagic;
  Header.Version = InjectedHeader::OurVersion;
  Header.Instructions = Bpf.size();
  // A library's constructor may have started threads.
  Header.Flags = SECCOMP_FILTER_FLAG_TSYNC |
                 (SpecAllow ? SECCOMP_FILTER_FLAG_SPEC_ALLOW : 0);
  append_range(Section, Bytes(reinterpret_cast<const uint8_t *>(Bpf.data()),
                              Bpf.size() * sizeof(sock_filter)));
  return Section;
}

void addStubCalls(Arch A, SyscallSet &Syscalls) {
  for (StringRef Name : {"prctl", "seccomp"})
    Syscalls.insert(*syscallNumber(A, Name));
}

} // namespace sysembed
