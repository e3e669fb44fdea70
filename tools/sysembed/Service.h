// SPDX-License-Identifier: MIT
//
// What a unit or a container image says of the programs under its filter.

#ifndef SYSEMBED_SERVICE_H
#define SYSEMBED_SERVICE_H

#include "ShellScript.h"
#include "sysweir/Root.h"
#include <map>

namespace sysembed {

struct Service {
  std::string Name;
  std::vector<Words> Commands;
  std::map<std::string, std::string> Environment;
  std::string WorkingDirectory = "/";
  /// The unit has a SystemCallFilter=, and a NoExecPaths=, of its own.
  bool HasFilter = false, LimitsExec = false;

  void addVariable(llvm::StringRef Assignment) {
    auto [Name, Value] = Assignment.split('=');
    Environment[Name.trim().str()] = Value.trim();
  }
};

/// By its name or its path, with its drop-ins but for those that we wrote.
llvm::Expected<Service> readUnit(const sysweir::Root &System,
                                 llvm::StringRef Named);

/// A container's files, unpacked for as long as this lives.
class Bundle {
public:
  Bundle() = default;
  Bundle(const Bundle &) = delete;
  ~Bundle();

  /// An OCI bundle, layout or archive, or what `docker save` writes.
  llvm::Expected<Service> open(llvm::StringRef Named);
  const std::string &root() const { return RootDirectory; }

private:
  llvm::Error unpack(llvm::StringRef Named);

  std::string Scratch, RootDirectory;
};

} // namespace sysembed

#endif
