// SPDX-License-Identifier: MIT
//
// What libc and the loader open and look up by themselves. It is known by the
// strings that their live code refers to, so it needs no symbols, and serves
// for static programs too.

#ifndef SYSWEIR_LIB_SOLVE_REACHABILITY_PLUGINS_H
#define SYSWEIR_LIB_SOLVE_REACHABILITY_PLUGINS_H

#include "solve/reachability/StockGraph.h"
#include "llvm/ADT/StringMap.h"

namespace sysweir {

class Plugins {
public:
  Plugins(const Root &System, Scope &Files, StockGraph &Graph);

  /// Adds what the code that has become live since the last time leads to.
  llvm::Error update();
  /// The files and directories that have had a say.
  const std::set<std::string> &consulted() const { return Consulted; }

private:
  void readNameServices();
  llvm::Expected<std::vector<const Loaded *>> open(llvm::StringRef Name,
                                                   Location From);
  llvm::Error useNameService(llvm::StringRef Function, Location From);
  llvm::Error useConverters(Location From);
  llvm::Error notice(llvm::StringRef Text, Location From);

  const Root &System;
  Scope &Files;
  StockGraph &Graph;
  /// By database.
  llvm::StringMap<std::set<std::string>> Services;
  std::set<std::string> Consulted;
  size_t NodesSeen = 0;
};

} // namespace sysweir

#endif
