// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// On a full disk lld's own ways fail badly: its mapped file raises SIGBUS, and
// its stream aborts and leaves half a program.

#include "Output.h"
#include "Config.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include <csignal>

using namespace llvm;
namespace fs = llvm::sys::fs;

namespace lld::elf {

static Error fill(raw_fd_ostream &out, ArrayRef<uint8_t> contents) {
  // Past a limit on file size the write then fails, and is reported.
  std::signal(SIGXFSZ, SIG_IGN);
  out << toStringRef(contents);
  out.flush();
  std::error_code cause = out.error();
  out.clear_error();
  return errorCodeToError(cause);
}

static Error writeFile(StringRef path, ArrayRef<uint8_t> contents) {
  if (path == "-" || (fs::exists(path) && !fs::is_regular_file(path))) {
    std::error_code cause;
    raw_fd_ostream out(path, cause);
    return cause ? errorCodeToError(cause) : fill(out, contents);
  }

  Expected<fs::TempFile> scratch = fs::TempFile::create(
      path + ".tmp%%%%%%%",
      config->relocatable ? fs::all_read | fs::all_write : fs::all_all);
  if (!scratch)
    return scratch.takeError();
  raw_fd_ostream out(scratch->FD, /*shouldClose=*/false);
  if (Error e = fill(out, contents))
    return joinErrors(std::move(e), scratch->discard());
  return scratch->keep(path);
}

Error writeOutput(ArrayRef<uint8_t> contents) {
  Error e = writeFile(config->outputFile, contents);
  return e ? createFileError(config->outputFile, std::move(e)) : std::move(e);
}

} // namespace lld::elf
