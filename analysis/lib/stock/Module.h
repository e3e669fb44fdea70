// SPDX-License-Identifier: MIT
//
// One file's code, decoded as it is asked for. Nothing here depends on the
// program that loads the file, so all programs and threads share it.

#ifndef SYSWEIR_LIB_STOCK_MODULE_H
#define SYSWEIR_LIB_STOCK_MODULE_H

#include "../target/Target.h"
#include "Landmarks.h"
#include "sysweir/Root.h"
#include "llvm/ADT/BitVector.h"
#include <mutex>
#include <set>

namespace sysweir {

/// On x86-64 the kernel turns a call into that page into a system call.
constexpr bool isInVsyscallPage(uint64_t Address) {
  return Address >> 12 == 0xffffffffff600;
}

/// How an instruction leads to other code, or to data.
struct Link {
  enum Kind : uint8_t {
    Call,
    /// Also where code runs on past its end: From is then that end.
    Jump,
    /// To is a slot of the global offset table.
    CallThroughSlot,
    JumpThroughSlot,
    Address,
    /// Reads or writes Size bytes, among them a pointer.
    Access,
    /// To where the unwinder may go for this routine.
    Resume,
    /// To a window onto code that an indirect jump may lead to.
    Beside,
  };
  /// As From: no one instruction.
  static constexpr uint64_t Nowhere = INT64_MAX;
  uint64_t From, To;
  Kind What;
  uint8_t Size = 8;

  bool isTransfer() const { return What < Address; }
};

/// A function, its cold part, or what control reaches from some address that
/// no table describes.
struct Routine {
  uint64_t Entry;
  /// It holds all the instructions.
  Range Extent;
  /// For each byte of the extent.
  llvm::BitVector StartsInstruction;
  std::vector<Link> Links;
  std::vector<uint64_t> Sites;
  bool JumpsIndirectly = false;
  /// Control would surely meet what is no instruction, or leave the code.
  bool GoesAstray = false;
  /// The first that uses the 32-bit ABI, or zero.
  uint64_t ForeignSite = 0;
  /// One that has an address in the vsyscall page, or zero.
  uint64_t VsyscallSite = 0;

  bool hasInstructionAt(uint64_t Address) const {
    return Extent.contains(Address) &&
           StartsInstruction.test(Address - Extent.Begin);
  }
};

/// The places past a routine's entry that other code or data leads to.
struct Entrances {
  std::set<uint64_t> Jumped, Pointed;

  bool operator<(const Entrances &Other) const {
    return std::tie(Jumped, Pointed) < std::tie(Other.Jumped, Other.Pointed);
  }
};

class Outline;

class Module {
public:
  /// \p Path has no links in it. Errors do not name the file.
  static llvm::Expected<std::unique_ptr<Module>> open(const Root &System,
                                                      llvm::StringRef Path);

  ~Module();

  const std::string &path() const { return Path; }
  const ElfObject &object() const { return *Object; }
  const Landmarks &landmarks() const { return *Marks; }
  const Target &machine() const { return *Machine; }
  /// Where machine() takes it to be loaded: far from any small number.
  uint64_t base() const;
  bool isCode(uint64_t Address) const {
    return !Object->image().code(Address).empty();
  }

  /// The routine that control enters at \p Address, which must be code.
  const Routine &routineAt(uint64_t Address);
  /// All that may be code in a part of a stretch that no table describes.
  const Routine &windowAt(uint64_t Address);
  Outline &outlineOf(const Routine &Body, const Entrances &Ways);
  /// The slot that a PLT entry leads through, or zero.
  uint64_t slotOfStub(uint64_t Address) const;
  /// Of a described extent.
  bool isPlt(Range Extent) const;
  /// On AArch64 the linker leaves a nop of a call to a weak function that is
  /// absent. If that call did not return, the function ends with the nop.
  bool endsInAbsentCall(Range Extent) const;
  /// The name that a call to \p Address, or through that slot, asks for.
  llvm::StringRef nameOfCallee(uint64_t Address) const;
  /// False only if a call to \p Address, or through that slot, never does.
  bool mayReturn(uint64_t Address);
  /// Like "read", "read+0x12" or "0x1234".
  std::string describe(uint64_t Address) const;

private:
  Module();
  void findCallTargets();
  Range extentOfUndescribed(uint64_t Address);

  std::string Path;
  std::unique_ptr<ElfObject> Object;
  std::unique_ptr<llvm::MemoryBuffer> DebugFile;
  std::unique_ptr<Landmarks> Marks;
  std::unique_ptr<Target> Machine;

  /// For what follows.
  std::recursive_mutex Lock;
  llvm::DenseMap<uint64_t, std::unique_ptr<Routine>> Routines, Windows;
  std::map<std::pair<const Routine *, Entrances>, std::unique_ptr<Outline>>
      Outlines;
  llvm::DenseMap<uint64_t, bool> Returning;
  std::optional<std::vector<uint64_t>> CallTargets;
};

struct Bounds {
  Range Extent;
  /// When to try as code all that control is not seen to reach.
  enum Rule : uint8_t { Always, IfItJumpsIndirectly, Never } TriesAll;
  /// An arbitrary part of something longer.
  bool IsWindow = false;
};

Routine sweep(Module &File, uint64_t Entry, Bounds Within);

} // namespace sysweir

#endif
