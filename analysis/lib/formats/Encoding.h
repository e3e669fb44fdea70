// SPDX-License-Identifier: MIT
//
// What the sections that the kernel reads have in common.

#ifndef SYSWEIR_LIB_FORMATS_ENCODING_H
#define SYSWEIR_LIB_FORMATS_ENCODING_H

#include "sysweir/Errors.h"
#include "sysweir/Image.h"
#include "llvm/Support/CRC.h"
#include "llvm/Support/SwapByteOrder.h"
#include <cstring>
#include <linux/audit.h>

namespace sysweir {

static_assert(llvm::sys::IsLittleEndianHost,
              "the UAPI structures are used as is");

inline uint32_t auditArch(Arch A) {
  return A == Arch::X86_64 ? AUDIT_ARCH_X86_64 : AUDIT_ARCH_AARCH64;
}

template <typename T> void append(std::vector<uint8_t> &Out, T Record) {
  Out.resize(Out.size() + sizeof(T));
  std::memcpy(&Out[Out.size() - sizeof(T)], &Record, sizeof(T));
}

template <typename T> T take(Bytes &In) {
  T Record;
  std::memcpy(&Record, In.data(), sizeof(T));
  In = In.drop_front(sizeof(T));
  return Record;
}

template <typename HeaderT> uint32_t checksum(Bytes Section) {
  return llvm::crc32(Section.drop_front(offsetof(HeaderT, version)));
}

/// Writes \p Header over the start of a finished section.
template <typename HeaderT>
void seal(std::vector<uint8_t> &Section, HeaderT Header) {
  Header.header_size = sizeof(Header);
  Header.size = Section.size();
  std::memcpy(Section.data(), &Header, sizeof(Header));
  Header.checksum = checksum<HeaderT>(Section);
  std::memcpy(Section.data(), &Header, sizeof(Header));
}

inline llvm::Error damaged(const llvm::Twine &How) {
  return failure("damaged policy, which the kernel will refuse: " + How);
}

/// Takes the header off \p In, a whole section, and checks the common fields.
template <typename HeaderT>
llvm::Expected<HeaderT> takeHeader(Bytes &In, uint32_t Magic, uint32_t Latest) {
  Bytes Section = In;
  if (Section.size() < sizeof(HeaderT))
    return damaged("shorter than its header");
  auto Header = take<HeaderT>(In);
  if (Header.magic != Magic)
    return damaged("bad magic number");
  if (!Header.version || Header.version > Latest)
    return failure("policy of unknown version " + llvm::Twine(Header.version) +
                   ": use a newer Sysweir");
  if (Header.checksum != checksum<HeaderT>(Section))
    return damaged("bad checksum");
  if (Header.header_size != sizeof(Header) || Header.size != Section.size())
    return damaged("wrong size");
  return Header;
}

} // namespace sysweir

#endif
