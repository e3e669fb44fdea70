// SPDX-License-Identifier: MIT

#include "load/PluginIndex.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include <set>

using namespace llvm;

namespace sysweir {

static constexpr StringLiteral Tops[] = {"/lib",         "/lib64",
                                         "/usr/lib",     "/usr/lib64",
                                         "/usr/libexec", "/usr/local/lib"};

bool isSystemLibraryDirectory(StringRef Inner) {
  Inner = Inner.rtrim('/');
  return is_contained(Tops, sys::path::filename(Inner).contains("-linux-")
                                ? sys::path::parent_path(Inner)
                                : Inner);
}

std::vector<std::string> sharedObjectsBelow(const Root &System,
                                            StringRef Directory) {
  std::vector<std::string> Paths;
  std::optional<std::string> Real = System.resolve(Directory);
  if (!Real)
    return Paths;
  std::error_code Code;
  // After an error it goes on with the next entry.
  for (sys::fs::recursive_directory_iterator It(*Real, Code, false), End;
       It != End; It.increment(Code))
    if (StringRef(It->path()).ends_with(".so"))
      Paths.push_back(It->path());
  sort(Paths);
  return Paths;
}

std::vector<IndexedPlugin> indexPlugins(const Root &System) {
  std::set<std::string> Directories;
  for (StringRef Top : Tops)
    if (std::optional<std::string> Real = System.resolve(System.outer(Top)))
      Directories.insert(*Real);
  std::vector<IndexedPlugin> Index;
  for (const std::string &Directory : Directories) {
    for (std::string &Path : sharedObjectsBelow(System, Directory)) {
      if (sys::fs::is_symlink_file(Path) ||
          isSystemLibraryDirectory(System.inner(sys::path::parent_path(Path))))
        continue;
      // Not through mapRegularFile(), which would raise the limits on time.
      auto File = MemoryBuffer::getFile(Path, /*IsText=*/false,
                                        /*RequiresNullTerminator=*/false);
      if (auto Object = File ? expectedToStdOptional(ElfObject::parse(
                                   std::move(*File), /*HasFacts=*/false))
                             : std::nullopt)
        Index.push_back({std::move(Path), std::move(*Object)});
    }
  }
  return Index;
}

} // namespace sysweir
