// SPDX-License-Identifier: MIT
//
// What a file may mean by a library's name that is known only at run time. The
// root is taken to be all that there is.

#ifndef SYSWEIR_LIB_SOLVE_REACHABILITY_DISCOVERY_H
#define SYSWEIR_LIB_SOLVE_REACHABILITY_DISCOVERY_H

#include "load/Scope.h"

namespace sysweir {

struct Candidates {
  /// As dlopen takes them.
  std::set<std::string> Names;
  /// Where they are from, in words. With none, nothing is known.
  std::set<std::string> Grounds;
  /// Else it only names some libraries.
  bool HasPlugins = false;
};

class Discovery {
public:
  Discovery(Libraries &Known, const Scope &Files)
      : Known(Known), System(Known.system()), Files(Files) {}

  /// \p Symbols are all that it looks up and that no file has yet.
  Candidates of(const Loaded &Opener, const std::set<llvm::StringRef> &Symbols);
  /// Those of its strings that some file exports.
  const std::set<llvm::StringRef> &symbolsNamedBy(const Loaded &Caller);
  /// For a gap's message. Empty if nothing looks likely.
  std::string suggestFor(const Loaded &Opener);
  /// For a directory or a pattern, what it holds or matches.
  std::optional<std::vector<std::string>> expand(llvm::StringRef Named);
  /// The files and directories that have had a say.
  const std::set<std::string> &consulted() const { return Consulted; }

private:
  std::vector<std::string> below(llvm::StringRef Directory);
  void addName(llvm::StringRef Name, Candidates &Found);
  void addDirectory(llvm::StringRef Text, const Loaded &Namer,
                    std::set<std::string> &Directories);
  void readStrings(const Loaded &Namer, std::set<std::string> &Directories,
                   Candidates &Found);
  void readConfiguration(llvm::StringRef Patterns,
                         const std::set<std::string> &Directories,
                         Candidates &Found);
  void addIndexed(const IndexedPlugin &Plugin, Candidates &Found);
  bool isProvidedTo(const ElfObject &Plugin, llvm::StringRef Symbol);
  void addImporters(const Loaded &Opener, Candidates &Found);
  Candidates byItself(const Loaded &Opener);

  Libraries &Known;
  const Root &System;
  const Scope &Files;
  std::set<std::string> Consulted;
  std::map<const Loaded *, std::set<llvm::StringRef>> Named;
  /// With the size of the scope, as a later file may bring directories.
  std::map<const Loaded *, std::pair<size_t, Candidates>> Earlier;
};

} // namespace sysweir

#endif
