// SPDX-License-Identifier: MIT

#include "Tool.h"
#include "sysweir/Errors.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

Expected<ToolOutcome> runTool(StringRef Path, ArrayRef<StringRef> Command) {
  SmallString<256> Log;
  if (std::error_code Cause =
          sys::fs::createTemporaryFile("sysembed", "log", Log))
    return failure("cannot create a temporary file: " + Cause.message());
  FileRemover Remover(Log);

  std::optional<StringRef> Streams[] = {"", Log, Log};
  int Status = sys::ExecuteAndWait(Path, Command, std::nullopt, Streams);
  ErrorOr<std::unique_ptr<MemoryBuffer>> Output = MemoryBuffer::getFile(Log);
  return ToolOutcome{Status != 0,
                     Output ? (*Output)->getBuffer().trim().str() : ""};
}

} // namespace sysembed
