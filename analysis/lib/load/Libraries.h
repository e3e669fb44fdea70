// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_LIB_LOAD_LIBRARIES_H
#define SYSWEIR_LIB_LOAD_LIBRARIES_H

#include "load/Module.h"
#include "load/PluginIndex.h"
#include "llvm/ADT/StringMap.h"
#include <mutex>

namespace sysweir {

/// The libraries of a root, each opened once for all programs and threads.
class Libraries {
public:
  /// Makes a module of the front end that will lift it.
  using Maker = std::unique_ptr<Module> (*)();
  Libraries(Root System, Maker Make);

  const Root &system() const { return System; }
  /// \p Path has no links in it.
  llvm::Expected<Module *> open(const std::string &Path);
  std::string digest(const std::string &Path);

  struct CacheEntry {
    std::string Path;
    /// For some processors only.
    bool IsVariant;
  };
  /// What ldconfig has recorded under a name, for any architecture.
  llvm::ArrayRef<CacheEntry> cached(llvm::StringRef Name) const;
  /// Where ldconfig looks.
  llvm::ArrayRef<std::string> cacheDirectories() const { return Directories; }
  llvm::ArrayRef<IndexedPlugin> plugins() {
    std::call_once(Indexed, [&] { Plugins = indexPlugins(System); });
    return Plugins;
  }

private:
  struct Opened {
    std::once_flag Once;
    std::unique_ptr<Module> File;
    std::string Problem;
  };

  Root System;
  Maker Make;
  llvm::StringMap<std::vector<CacheEntry>> Cache;
  std::vector<std::string> Directories;
  std::once_flag Indexed;
  std::vector<IndexedPlugin> Plugins;
  std::mutex Lock;
  std::map<std::string, Opened> Files;
  std::map<std::string, std::string> Digests;
};

} // namespace sysweir

#endif
