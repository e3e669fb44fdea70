// SPDX-License-Identifier: MIT

#ifndef SYSEMBED_INPUT_H
#define SYSEMBED_INPUT_H

#include "PolicyFile.h"
#include "Symbolizer.h"
#include "sysweir/Analysis.h"
#include "sysweir/Filter.h"
#include "sysweir/Root.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

namespace sysembed {

/// All that a file carries.
struct Confinement {
  /// With no layers if there is no .sysflow.
  sysweir::Policy Sites;
  std::optional<sysweir::CfiPolicy> Cfi;
  /// Those that make a set, and those that only deny.
  std::vector<sysweir::Filter> Filters, Denials;
  /// The program installs its one filter itself.
  bool IsInjected = false;
  /// The policy behind the filters, without its calls. It has all that the file
  /// denies.
  SetPolicy Notes;

  /// What every layer allows, and nothing denies.
  sysweir::AllowedCalls allowed(const sysweir::Image &Program) const;
  /// Takes away what its filters refuse.
  void narrow(sysweir::AllowedCalls &Calls) const;

  /// SYSWEIR_LAYER_*: those that it has, and those of them that only log.
  uint32_t layers() const {
    return Sites.Layers | (Cfi ? SYSWEIR_LAYER_CFI : 0);
  }
  uint32_t logLayers() const {
    return Sites.LogLayers | (Cfi && Cfi->OnlyLogs ? SYSWEIR_LAYER_CFI : 0);
  }
};

/// The program that a command is about. Its errors name the file.
class Input {
public:
  static llvm::Expected<std::unique_ptr<Input>> open(llvm::StringRef Path);

  const std::string &path() const { return Path; }
  const sysweir::Image &image() const { return Program; }
  sysweir::Bytes contents() const {
    return llvm::arrayRefFromStringRef(File->getBuffer());
  }
  /// With no layers if the file carries none.
  llvm::Expected<sysweir::Policy> policy() const;
  llvm::Expected<Confinement> confinement() const;
  /// Repeats the linker's analysis, and warns unless it gives \p Carried.
  llvm::Expected<sysweir::Analysis> analyze(const sysweir::Policy &Carried);

  /// As far as its facts tell.
  sysweir::Execs execs(const sysweir::Policy &Carried);

  /// The function at an address, and "file:line". Empty if the file does not
  /// say.
  std::string functionAt(uint64_t Address) {
    return Symbols.at(Address).Function;
  }
  std::string sourceLineAt(uint64_t Address) {
    return Symbols.at(Address).Line;
  }

private:
  Input(llvm::StringRef Path, std::unique_ptr<llvm::MemoryBuffer> File,
        sysweir::Image Program)
      : Path(Path), File(std::move(File)), Program(std::move(Program)),
        Symbols(Path.str()) {}

  llvm::Expected<sysweir::Analysis> repeatLink(const sysweir::Policy &Carried);

  std::string Path;
  std::unique_ptr<llvm::MemoryBuffer> File;
  sysweir::Image Program;
  sysweir::Facts Known;
  Symbolizer Symbols;
};

} // namespace sysembed

#endif
