// SPDX-License-Identifier: MIT
//
// A stock program in, the system calls that it can make out. It is never run.
// docs/stock.md describes the steps.

#ifndef SYSWEIR_EXTRACTION_H
#define SYSWEIR_EXTRACTION_H

#include "sysweir/Policy.h"
#include "sysweir/Root.h"
#include "sysweir/Syscalls.h"
#include <map>
#include <memory>

namespace sysweir {

enum class GraphKind : uint8_t {
  /// No call through a pointer: too small to enforce.
  Direct,
  /// Every function whose address anything takes.
  AddressTaken,
  /// Those whose address something live takes.
  Vacuumed,
};

/// A library that the program loads, or is given, by a name that it does not
/// hold.
struct NamedLibrary {
  std::string Path;
  /// Empty for all that it exports.
  std::vector<std::string> Symbols;
};

/// What a link knows of a dynamic program that it has not yet written.
struct LinkInputs {
  Bytes Program, Facts;
  /// This machine's paths: of the loader, and of each library by its name.
  std::string Loader;
  std::map<std::string, std::string> Libraries;
  /// Where else what those need may be.
  std::vector<std::string> Directories;
};

struct ExtractionOptions {
  GraphKind Graph = GraphKind::Vacuumed;
  /// Searched as LD_LIBRARY_PATH is. What is found in the second may or may not
  /// take the place of the usual library.
  std::vector<std::string> LibraryPath, PossibleLibraryPath;
  /// If given, they answer every name that is known only at run time.
  std::optional<std::vector<NamedLibrary>> Libraries;
  std::optional<LinkInputs> Link;
  /// SYSWEIR_LAYER_ORIGIN and SYSWEIR_LAYER_FLOW, and those that will only log.
  uint32_t Layers = 0, LogLayers = 0;
  bool ListsFunctions = false;
  /// Gets the blocks of every live function.
  llvm::raw_ostream *Dump = nullptr;
};

/// All text but paths is fit to print.
struct Extraction {
  /// Why the program may need more.
  struct Gap {
    enum Kind : uint8_t { Number, Library, Symbol, Abi, Graph };
    Kind What;
    std::string Text;
  };

  Arch Architecture;
  /// With the way to each, a step to a line.
  std::map<uint32_t, std::vector<std::string>> Syscalls;
  /// For a filter. None if there is a gap.
  std::map<uint32_t, ArgumentRules> Arguments;
  /// By power, the way to code that asks for it in an argument.
  std::map<std::string, std::vector<std::string>> Powers;
  std::vector<Gap> Gaps;
  /// Those that were asked for.
  Policy Layers;
  /// Why each layer cannot be enforced; empty if it can.
  std::string OriginObstacle, FlowObstacle;
  /// Where they are wider than the program, or will stop it.
  std::vector<std::string> LayerWarnings;
  /// What would be gaps, but for ExtractionOptions::Libraries.
  std::vector<std::string> Waived;
  std::vector<std::string> Notes;
  /// What its completeness rests on.
  std::vector<std::string> Assumed;
  /// The constant commands that it gives to system and popen.
  std::set<std::string> Commands;
  /// The programs that it names, and where it runs one that it does not.
  std::set<std::string> Execs;
  std::vector<std::string> OpenExecs;
  /// The digest of each other file that was read or looked for, by its inner
  /// path.
  std::map<std::string, std::string> Sources;
  /// The files whose own code chooses a system call.
  std::set<std::string> Callers;
  /// By file, a name or an address for each.
  std::map<std::string, std::set<std::string>> Functions;
};

class Libraries;

/// Keeps what it learns of each library. Threads may share one.
class Extractor {
public:
  explicit Extractor(Root System);
  ~Extractor();

  const Root &system() const;
  /// \p Path is this machine's. Errors do not name it.
  llvm::Expected<Extraction> extract(llvm::StringRef Path,
                                     const ExtractionOptions &Options);

private:
  std::unique_ptr<Libraries> Known;
};

} // namespace sysweir

#endif
