// SPDX-License-Identifier: MIT
//
// One ELF file of a process. Nothing here depends on the program that loads the
// file, so all programs and threads share it.

#ifndef SYSWEIR_LIB_LOAD_MODULE_H
#define SYSWEIR_LIB_LOAD_MODULE_H

#include "load/CodeMap.h"
#include "load/SymbolMap.h"
#include "sysweir/Policy.h"
#include "sysweir/Root.h"
#include "target/Target.h"
#include <mutex>

namespace sysweir {

class Module {
public:
  virtual ~Module() = default;
  /// Call it once, first. \p Real has no links in it. Errors do not name the
  /// file.
  llvm::Error open(const Root &System, llvm::StringRef Real);
  /// The same for what a link has made. Both must outlive it.
  llvm::Error open(Bytes File, const Facts &Known);
  /// The same, as a stock file that is still to be written.
  llvm::Error open(Bytes File, llvm::StringRef Real);

  const std::string &path() const { return Path; }
  const ElfObject &object() const { return *Object; }
  const Image &image() const { return Object->image(); }
  const SymbolMap &symbolMap() const { return *Symbols; }
  bool hasFacts() const { return HasFacts; }
  /// As its link encoded them: in the file or its debug file. Else empty.
  Bytes storedFacts(const Root &System);
  /// What the kernel knows it by. None if it can know it by nothing.
  std::optional<Policy::Digest> digest();
  /// Empty for a stock file.
  CodeMap &facts() const { return *Map; }
  const Target &machine() const { return *Machine; }
  /// Where machine() takes it to be loaded: far from any small number.
  uint64_t base() const;
  bool isCode(uint64_t Address) const {
    return !Object->image().code(Address).empty();
  }

  /// Not a label, nor a cold part.
  bool startsFunction(uint64_t Address) const;
  /// The slot that a PLT entry leads through, or zero.
  uint64_t slotOfStub(uint64_t Address) const;
  /// Of a described extent.
  bool isPlt(Range Extent) const;
  /// On AArch64 the linker leaves a nop of a call to a weak function that is
  /// absent. If that call did not return, the function ends with the nop.
  bool endsInAbsentCall(Range Extent) const;
  /// The name that a call to \p Address, or through that slot, asks for.
  llvm::StringRef nameOfCallee(uint64_t Address) const;
  /// Like "read", "read+0x12" or "0x1234".
  std::string describe(uint64_t Address) const;

protected:
  llvm::Error read(std::unique_ptr<llvm::MemoryBuffer> File,
                   const Facts &Known);

  std::string Path;
  bool HasFacts = false;
  std::unique_ptr<ElfObject> Object;
  std::unique_ptr<llvm::MemoryBuffer> DebugFile;
  std::unique_ptr<SymbolMap> Symbols;
  std::unique_ptr<CodeMap> Map;
  std::unique_ptr<Target> Machine;

private:
  std::once_flag HasDigest, HasDebugFile;
  std::optional<Policy::Digest> Digest;
};

} // namespace sysweir

#endif
