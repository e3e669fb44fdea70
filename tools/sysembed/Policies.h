// SPDX-License-Identifier: MIT
//
// Where a command's set comes from: a policy file, a filter or code.

#ifndef SYSEMBED_POLICIES_H
#define SYSEMBED_POLICIES_H

#include "Commands.h"
#include "Input.h"

namespace sysembed {

/// This machine if \p Directory is empty.
llvm::Expected<sysweir::Root> openRoot(llvm::StringRef Directory);
/// A path that this machine can open, for a program as the user named it.
std::string locateProgram(const sysweir::Root &System, llvm::StringRef Named);
llvm::Expected<std::unique_ptr<Input>> openProgram(const sysweir::Root &System,
                                                   llvm::StringRef Named);

/// Its errors name the file. Threads may share one.
class Policies {
public:
  /// By the options for extraction, in the root \p Directory.
  static llvm::Expected<std::unique_ptr<Policies>>
  create(const Arguments &Args, llvm::StringRef Directory);
  static llvm::Expected<std::unique_ptr<Policies>>
  create(const Arguments &Args) {
    return create(Args, Args.value(OPT_root));
  }

  const sysweir::Root &system() const { return Engine.system(); }
  std::string locate(llvm::StringRef Named) const {
    return locateProgram(system(), Named);
  }
  llvm::Expected<std::unique_ptr<Input>> open(llvm::StringRef Named) const {
    return openProgram(system(), Named);
  }

  /// What a program's code can call: by its link, or else by extraction, whose
  /// other findings, \p Layers among them, then go to \p Details.
  llvm::Expected<SetPolicy> derive(llvm::StringRef Named,
                                   sysweir::Extraction *Details = nullptr,
                                   uint32_t Layers = 0, uint32_t LogLayers = 0);
  /// The same, where \p File is what open() gave for \p Named.
  llvm::Expected<SetPolicy> derive(llvm::StringRef Named, Input &File);
  /// What a program's filter allows, or else what its code can call.
  llvm::Expected<SetPolicy> ofProgram(llvm::StringRef Named, Input &File);
  /// What a filter must allow for a program to start under it.
  llvm::Expected<SetPolicy> toStart(llvm::StringRef Named,
                                    std::optional<sysweir::Arch> A);
  /// Warns if it is stale.
  llvm::Expected<SetPolicy> read(llvm::StringRef Path,
                                 std::optional<sysweir::Arch> A);

private:
  explicit Policies(sysweir::Root System) : Engine(std::move(System)) {}
  /// The caller has told the watchdog.
  llvm::Expected<SetPolicy> ofCode(llvm::StringRef Named, Input &File,
                                   sysweir::Extraction *Details,
                                   uint32_t Layers = 0, uint32_t LogLayers = 0);

  sysweir::Extractor Engine;
  sysweir::ExtractionOptions Options;
  /// LD_PRELOAD, unless the user has said what is loaded.
  std::string Preload;
};

/// From --arch.
std::optional<sysweir::Arch> chosenArch(const Arguments &Args);

/// Empty if all that the policy was made from is as it was.
std::string describeStaleness(const sysweir::Root &System,
                              const SetPolicy &Set);
std::string describeStaleness(const sysweir::Root &System,
                              const sysweir::Policy &Sites);

} // namespace sysembed

#endif
