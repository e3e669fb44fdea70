// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_ROOT_H
#define SYSWEIR_ROOT_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"
#include <optional>

namespace sysweir {

/// Its errors name the file.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readRegularFile(const llvm::Twine &Path);
/// The same, with errors that do not.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
mapRegularFile(const llvm::Twine &Path);
/// The size of all the different ELF files that those have read.
uint64_t elfBytesRead();
/// Only while no other thread reads any.
void forgetElfBytesRead();

/// The directory that a program will see as "/". Paths are this machine's
/// unless they are called inner.
class Root {
public:
  static llvm::Expected<Root> open(llvm::StringRef Directory);

  bool isThisMachine() const { return Directory.empty(); }
  std::string outer(const llvm::Twine &Inner) const {
    return (Directory + Inner).str();
  }
  /// A path that is not under the root stays as it is.
  std::string inner(llvm::StringRef Path) const;
  /// A user may name a file of the root either way.
  std::string locate(llvm::StringRef Named) const;

  /// Without links. From under the root, neither a link nor ".." leads out.
  std::optional<std::string> resolve(llvm::StringRef Path) const;
  /// Empty if there is no such file.
  std::string text(llvm::StringRef Path) const;
  /// The sorted paths of what a directory holds.
  std::vector<std::string> list(llvm::StringRef Path) const;

  /// Those that a shell's pattern matches.
  std::vector<std::string> match(llvm::StringRef Pattern) const;

  /// Changes with a file's contents, or those of a directory's files. Empty if
  /// there is neither.
  std::string digest(llvm::StringRef Path) const;

private:
  bool holds(llvm::StringRef Path) const;
  bool hasEntry(llvm::StringRef Path) const;

  /// Without a final slash.
  std::string Directory;
};

} // namespace sysweir

#endif
