// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_IMAGE_H
#define SYSWEIR_IMAGE_H

#include "sysweir/Syscalls.h"
#include "llvm/Support/Error.h"
#include <vector>

namespace sysweir {

using Bytes = llvm::ArrayRef<uint8_t>;

/// What is known of the policy behind a filter. The kernel does not read it.
inline constexpr llvm::StringLiteral FilterNotesSection = ".sysweir.notes";

/// By the kernel's rule: a program may have given the name to data of its own.
bool isFilterSection(llvm::StringRef Name, uint64_t Flags, Bytes Contents);

/// A linked ELF program, as the kernel would map it. Does not own the file.
class Image {
public:
  static llvm::Expected<Image> parse(Bytes File);

  Arch arch() const { return Architecture; }
  uint64_t entry() const { return Entry; }
  bool isLibrary() const { return IsLibrary; }
  /// In hexadecimal; empty if there is none.
  const std::string &buildId() const { return BuildId; }

  /// From \p Address to the end of its segment; empty if it is not code.
  Bytes code(uint64_t Address) const;
  /// The given range, if it cannot change while the program runs; else empty.
  Bytes constant(uint64_t Address, uint64_t Size) const;

  /// The policy that the kernel would load.
  std::optional<Bytes> policy() const { return Policy; }
  /// The filter sections. The kernel refuses more than one.
  llvm::ArrayRef<Bytes> filters() const { return Filters; }
  /// The section headers cannot be read, so a filter may have been lost.
  bool hasDamagedSections() const { return HasDamagedSections; }
  Bytes filterNotes() const { return FilterNotes; }
  /// The facts section; empty once the file has been stripped.
  Bytes facts() const { return Facts; }

private:
  struct Segment {
    uint64_t Address;
    Bytes Contents;
    uint32_t Flags;
  };

  Arch Architecture = Arch::X86_64;
  uint64_t Entry = 0;
  bool IsLibrary = false, HasDamagedSections = false;
  std::string BuildId;
  std::vector<Segment> Segments;
  /// Sections where there are any, as a segment of code may hold data too.
  std::vector<Segment> Code;
  std::optional<Bytes> Policy;
  std::vector<Bytes> Filters;
  Bytes FilterNotes, Facts;
};

} // namespace sysweir

#endif
