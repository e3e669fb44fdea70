// SPDX-License-Identifier: MIT
//
// What a program opens and looks up while it runs, by its own names for them or
// by the user's.

#ifndef SYSWEIR_LIB_SOLVE_REACHABILITY_LOADING_H
#define SYSWEIR_LIB_SOLVE_REACHABILITY_LOADING_H

#include "solve/reachability/Names.h"
#include "solve/values/Claims.h"

namespace sysweir {

class Loading {
public:
  Loading(Scope &Files, StockGraph &Graph, const ExtractionOptions &Options)
      : Files(Files), Graph(Graph), Options(Options) {}

  llvm::Error addNamedLibraries();
  /// Adds to the graph what its live code asks for, and says what stays open.
  Claims update();

private:
  void invokeExports(Location From, const Loaded &In, llvm::StringRef Name);
  void addGap(Gap::Kind What, const llvm::Twine &Text, const ReachingDef &By);
  void addUnnamed(Gap::Kind What, const NameUse &Use);
  void open(const NameUse &Use);
  void lookUp(const NameUse &Use);
  void checkSearch(NodeId File);

  Scope &Files;
  StockGraph &Graph;
  const ExtractionOptions &Options;
  Claims Found;
  /// Who has asked for which library, and for which symbol of which file.
  std::set<std::tuple<NodeId, uint64_t, const Loaded *, std::string>> Asked;
  std::set<const Loaded *> Opened;
};

} // namespace sysweir

#endif
