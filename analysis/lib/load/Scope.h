// SPDX-License-Identifier: MIT
//
// The files of one process, found and bound as glibc's or musl's loader would.

#ifndef SYSWEIR_LIB_LOAD_SCOPE_H
#define SYSWEIR_LIB_LOAD_SCOPE_H

#include "load/Libraries.h"
#include "sysweir/Extraction.h"
#include "llvm/ADT/StringMap.h"
#include <deque>

namespace sysweir {

struct Loaded {
  Module *File;
  /// As it was found, links and all.
  std::string Path;
  const Loaded *NeededBy;
  /// It may or may not be there, so it hides no later definition.
  bool IsOptional = false;
  /// Opened while the program runs.
  bool IsLate = false;
  std::vector<const Loaded *> Needs;
  /// What a policy adds to its addresses, once that has listed its modules.
  mutable uint64_t Start = 0;

  const ElfObject &object() const { return File->object(); }
  llvm::StringRef name() const;
};

struct Address {
  const Loaded *In;
  uint64_t At;

  std::pair<const Loaded *, uint64_t> key() const { return {In, At}; }
};

struct Definition {
  const Loaded *In;
  const DynamicSymbol *Symbol;
};

class Scope {
public:
  Scope(Libraries &Known, const ExtractionOptions &Options)
      : Known(Known), Options(Options) {}

  /// Loads the program, its loader, /etc/ld.so.preload and all that they need.
  llvm::Error start(Module &Program, llvm::StringRef Path);
  /// As dlopen would: with its variants for other processors. Empty if there is
  /// no such library. After an error the scope is as it was.
  llvm::Expected<std::vector<const Loaded *>>
  open(llvm::StringRef Name, const Loaded &From, bool IsTailCall = false);
  /// For each name, of libraries that may also be preloaded. They may need one
  /// another.
  llvm::Expected<std::vector<std::vector<const Loaded *>>>
  interpose(llvm::ArrayRef<NamedLibrary> Named);

  const std::deque<Loaded> &files() const { return Files; }
  const Loaded &program() const { return Files.front(); }
  /// Null for a static program.
  const Loaded *loader() const { return Loader; }
  /// The paths at which a library would have been found.
  const std::set<std::string> &missed() const { return Missed; }
  bool isMusl() const { return IsMusl; }
  /// The shared C library, or its loader.
  bool isLibc(const Loaded &File) const {
    return &File == Loader || File.object().Soname == "libc.so.6";
  }

  /// All that \p Reference may come to mean.
  llvm::SmallVector<Definition, 1> bind(const Loaded &From,
                                        const DynamicSymbol &Reference,
                                        bool SkipsOwn = false) const;

private:
  using Found = std::vector<Loaded *>;

  std::vector<std::string> expand(llvm::StringRef Text,
                                  const Loaded &For) const;
  std::vector<std::string> searchPath(const Loaded &For) const;
  std::vector<std::string> systemPath() const;
  llvm::Expected<bool> tryFile(const std::string &Path, const Loaded &For,
                               bool IsVariant, Found &Out);
  llvm::Expected<bool> tryDirectory(const std::string &Directory,
                                    llvm::StringRef Name, const Loaded &For,
                                    Found &Out);
  llvm::Expected<Found> search(llvm::StringRef Name, const Loaded &For);
  llvm::Expected<Found> find(llvm::StringRef Name, const Loaded &For);
  llvm::Error loadNeeds(size_t First);
  void forget(size_t First);

  Libraries &Known;
  const ExtractionOptions &Options;
  std::deque<Loaded> Files;
  /// In the order in which symbols are looked up.
  std::vector<const Loaded *> Order;
  llvm::StringMap<Found> ByName;
  std::set<std::string> Missed;
  Loaded *Loader = nullptr;
  bool IsMusl = false, HasStarted = false;
};

} // namespace sysweir

#endif
