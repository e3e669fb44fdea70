// SPDX-License-Identifier: MIT
//
// The shared objects of a root that no loader would find by itself.

#ifndef SYSWEIR_LIB_LOAD_PLUGININDEX_H
#define SYSWEIR_LIB_LOAD_PLUGININDEX_H

#include "load/ElfObject.h"
#include "sysweir/Root.h"

namespace sysweir {

struct IndexedPlugin {
  /// This machine's.
  std::string Path;
  std::unique_ptr<ElfObject> Object;
};

/// \p Inner is searched by every loader, as /usr/lib is.
bool isSystemLibraryDirectory(llvm::StringRef Inner);
/// Files named like *.so, at any depth. No link to a directory is followed.
std::vector<std::string> sharedObjectsBelow(const Root &System,
                                            llvm::StringRef Directory);
/// Those below the system's library directories, but not directly in one.
std::vector<IndexedPlugin> indexPlugins(const Root &System);

} // namespace sysweir

#endif
