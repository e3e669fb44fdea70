// SPDX-License-Identifier: MIT

#ifndef SYSEMBED_INPUT_H
#define SYSEMBED_INPUT_H

#include "sysweir/Analysis.h"
#include "llvm/DebugInfo/Symbolize/Symbolize.h"
#include "llvm/Support/MemoryBuffer.h"

namespace sysembed {

/// The program that a command is about. Its errors name the file.
class Input {
public:
  static llvm::Expected<std::unique_ptr<Input>> open(llvm::StringRef Path);

  const sysweir::Image &image() const { return Program; }
  /// With no layers if the file carries none.
  llvm::Expected<sysweir::Policy> policy() const;
  /// Repeats the linker's analysis, and checks that it gives \p Carried.
  llvm::Expected<sysweir::Analysis> analyze(const sysweir::Policy &Carried);

  /// The function at an address, and "file:line". Empty if the file does not
  /// say.
  std::string functionAt(uint64_t Address);
  std::string sourceLineAt(uint64_t Address);

private:
  Input(llvm::StringRef Path, std::unique_ptr<llvm::MemoryBuffer> File,
        sysweir::Image Program)
      : Path(Path), File(std::move(File)), Program(std::move(Program)) {}
  llvm::DILineInfo locate(uint64_t Address);

  std::string Path;
  std::unique_ptr<llvm::MemoryBuffer> File;
  sysweir::Image Program;
  sysweir::Facts Known;
  llvm::symbolize::LLVMSymbolizer Symbolizer;
};

/// Names from a file are the file's to choose: they must not drive a terminal.
std::string printable(llvm::StringRef Text);

} // namespace sysembed

#endif
