// SPDX-License-Identifier: MIT
//
// What a program opens and looks up while it runs, by its own names for them,
// by the user's, or by what the root holds.

#ifndef SYSWEIR_LIB_SOLVE_REACHABILITY_LOADING_H
#define SYSWEIR_LIB_SOLVE_REACHABILITY_LOADING_H

#include "solve/reachability/Discovery.h"
#include "solve/reachability/Names.h"
#include "solve/values/Claims.h"

namespace sysweir {

class Loading {
public:
  Loading(Scope &Files, StockGraph &Graph, Discovery &Search,
          const ExtractionOptions &Options)
      : Files(Files), Graph(Graph), Search(Search), Options(Options) {}

  llvm::Error addNamedLibraries();
  /// Adds to the graph what its live code asks for, and says what stays open.
  Claims update();
  /// Origin kills where a set only refuses. So from now on, a look-up that may
  /// find any symbol of any file counts for them all. Returns whether there is
  /// one.
  bool widen();
  /// What dlsym may return.
  std::vector<Definition> lookedUp() const;

private:
  void invokeExports(Location From, const Loaded &In, llvm::StringRef Name);
  void addGap(Gap::Kind What, const llvm::Twine &Text, const ReachingDef &By);
  void addUnnamed(Gap::Kind What, const NameUse &Use);
  const Loaded &callerOf(const NameUse &Use) const {
    return *Graph[Use.call().Node].In;
  }
  /// Null if nothing is known, or the user has said what is loaded.
  const Candidates *candidatesOf(const Loaded &Opener);
  void load(const NameUse &Use, llvm::ArrayRef<const Loaded *> Libraries);
  void openUnnamed(const NameUse &Use);
  void open(const NameUse &Use);
  bool mayBeGlobal(const NameUse &Use) const;
  bool lookUpUnnamed(const NameUse &Use);
  bool mayFindAnything(const NameUse &Use) const;
  void lookUp(const NameUse &Use);
  void checkSearch(NodeId File);

  Scope &Files;
  StockGraph &Graph;
  Discovery &Search;
  const ExtractionOptions &Options;
  Claims Found;
  /// Who has asked for which library, and for which symbol of which file.
  std::set<std::tuple<NodeId, uint64_t, const Loaded *, std::string>> Asked;
  std::set<const Loaded *> Opened;
  /// The files that ask dlopen for the program or for libc.
  std::set<const Loaded *> OpenGlobalScope;
  bool IsWide = false;
  /// For each file that calls dlopen.
  std::map<const Loaded *, std::set<const Loaded *>> OpenedBy;
  /// By file, what it looks up that no file had at the start. None if it also
  /// looks up names that are not known.
  std::map<const Loaded *, std::optional<std::set<llvm::StringRef>>> Wanted;
  /// Of one update.
  std::map<const Loaded *, Candidates> Discovered;
  std::map<std::pair<const Loaded *, std::string>, std::vector<const Loaded *>>
      Tried;
};

} // namespace sysweir

#endif
