// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_IMAGE_H
#define SYSWEIR_IMAGE_H

#include "sysweir/Syscalls.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Error.h"
#include <vector>

namespace sysweir {

using Bytes = llvm::ArrayRef<uint8_t>;

inline constexpr llvm::StringLiteral PolicySection = ".sysflow";

/// What is known of the policy behind a filter. The kernel does not read it.
inline constexpr llvm::StringLiteral FilterNotesSection = ".sysweir.notes";

/// For each layer that was wanted and not given, its name and the reason. Each
/// ends with a null byte.
inline constexpr llvm::StringLiteral DroppedSection = ".sysweir.dropped";
struct DroppedLayer {
  std::string Layer, Reason;
};

/// Code that installs a seccomp filter, and then starts the program.
inline constexpr llvm::StringLiteral InjectedSection = ".sysweir.inject";

/// Opens that section. The code follows it, and the BPF program comes last.
struct InjectedHeader {
  static constexpr uint32_t OurMagic = 0x4a495753, OurVersion = 1;
  llvm::support::ulittle32_t Magic;
  llvm::support::ulittle16_t Version, Instructions;
  /// SECCOMP_FILTER_FLAG_*.
  llvm::support::ulittle32_t Flags, Reserved;
  /// The program's own entry point, from the start of the section.
  llvm::support::little64_t Entry;
};

/// What Image::parse says of a file that is meant for another machine.
inline constexpr llvm::StringLiteral Not64Bit =
                                         "not a 64-bit little-endian program",
                                     NotOurMachine =
                                         "not an x86-64 or AArch64 program";

/// By the kernel's rule: a program may have given the name to data of its own.
bool isFilterSection(llvm::StringRef Name, uint64_t Flags, uint64_t Address,
                     Bytes Contents);

/// A linked ELF program, as the kernel would map it. Does not own the file.
class Image {
public:
  static llvm::Expected<Image> parse(Bytes File);

  Arch arch() const { return Architecture; }
  /// The program's own, also if injected code runs first.
  uint64_t entry() const { return Entry; }
  bool isLibrary() const { return IsLibrary; }
  bool hasLoader() const { return HasLoader; }
  /// In hexadecimal; empty if there is none.
  const std::string &buildId() const { return BuildId; }

  /// From \p Address to the end of its segment; empty if it is not code.
  Bytes code(uint64_t Address) const;
  /// Where each run of code begins.
  std::vector<uint64_t> codeStarts() const;
  /// A separate debug file has none.
  bool hasCode() const {
    return llvm::any_of(codeStarts(),
                        [&](uint64_t Start) { return !code(Start).empty(); });
  }
  /// PF_R, PF_W and PF_X, as the kernel maps the address.
  uint32_t rightsAt(uint64_t Address) const;
  /// Of the segments that have all of \p Rights.
  uint64_t endOfMemory(uint32_t Rights = 0) const;
  /// Its stack or some of its data is executable from the start.
  bool hasWritableCode() const { return HasWritableCode; }
  /// The given range, if the file calls it read-only or RELRO; else empty.
  Bytes constant(uint64_t Address, uint64_t Size) const;
  /// As much of the given range as the file holds. The rest starts as zeroes.
  Bytes initial(uint64_t Address, uint64_t Size) const;

  /// The addresses of .eh_frame_hdr and .eh_frame; zero if they are not known.
  struct Unwinding {
    uint64_t Header = 0, Table = 0, TableSize = 0;
  };
  const Unwinding &unwinding() const { return Unwind; }

  /// sysembed has added its policy to a stock program.
  bool hasEmbeddedPolicy() const { return Policy && HasMovedHeaders; }
  /// Its link can be repeated from this file alone.
  bool isLinkedAlone() const {
    return Policy && !HasMovedHeaders && !hasLoader();
  }
  /// The policy that the kernel would load.
  std::optional<Bytes> policy() const { return Policy; }
  std::optional<Bytes> cfiPolicy() const { return CfiPolicy; }
  /// The filter sections. The kernel refuses more than one.
  llvm::ArrayRef<Bytes> filters() const { return Filters; }
  /// The injected section, if the program starts in it.
  Bytes injected() const { return Injected; }
  /// The section headers cannot be read, so a filter may have been lost.
  bool hasDamagedSections() const { return HasDamagedSections; }
  Bytes filterNotes() const { return FilterNotes; }
  /// The layers that its link could not give.
  std::vector<DroppedLayer> dropped() const;
  Bytes droppedSection() const { return Dropped; }
  /// The facts section; empty once the file has been stripped.
  Bytes facts() const { return Facts; }

private:
  struct Segment {
    uint64_t Address;
    Bytes Contents;
    uint32_t Flags;
    /// In memory.
    uint64_t Size = 0;
  };

  Arch Architecture = Arch::X86_64;
  uint64_t Entry = 0;
  bool IsLibrary = false, HasLoader = false, HasDamagedSections = false,
       HasWritableCode = false, HasMovedHeaders = false;
  Unwinding Unwind;
  std::string BuildId;
  std::vector<Segment> Segments;
  /// Sections where there are any, as a segment of code may hold data too.
  std::vector<Segment> Code;
  std::optional<Bytes> Policy, CfiPolicy;
  std::vector<Bytes> Filters;
  Bytes Injected, FilterNotes, Dropped, Facts;
};

} // namespace sysweir

#endif
