// SPDX-License-Identifier: MIT

#include "Input.h"
#include "sysweir/Errors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

Expected<std::unique_ptr<Input>> Input::open(StringRef Path) {
  if (sys::fs::exists(Path) && !sys::fs::is_regular_file(Path))
    return createFileError(Path, failure("not a regular file"));
  ErrorOr<std::unique_ptr<MemoryBuffer>> File = MemoryBuffer::getFile(Path);
  if (!File)
    return createFileError(Path, File.getError());
  Expected<Image> Program =
      Image::parse(arrayRefFromStringRef((*File)->getBuffer()));
  if (!Program)
    return createFileError(Path, Program.takeError());
  return std::unique_ptr<Input>(
      new Input(Path, std::move(*File), std::move(*Program)));
}

Expected<Policy> Input::policy() const {
  std::optional<Bytes> Section = Program.policy();
  if (!Section)
    return Policy{Program.arch()};
  Expected<Policy> Carried = decodePolicy(*Section);
  if (!Carried)
    return createFileError(Path, Carried.takeError());
  if (Carried->Architecture != Program.arch())
    return createFileError(Path,
                           failure("its policy is for another architecture"));
  return Carried;
}

Expected<Analysis> Input::analyze(const Policy &Carried) {
  if (Program.facts().empty())
    return createFileError(Path, failure("stripped of its facts: use the file "
                                         "as it was linked, without -s"));
  if (Error E = decodeFacts(Program.facts()).moveInto(Known))
    return createFileError(Path, std::move(E));
  Expected<Analysis> Result = Analysis::run(Program, Known);
  if (!Result)
    return createFileError(Path, Result.takeError());

  std::optional<std::vector<uint8_t>> Again = expectedToStdOptional(
      encodePolicy(Result->policy(Carried.Layers, Carried.LogLayers)));
  if (!Again || Program.policy() != Bytes(*Again))
    errs() << "sysembed: warning: another version of Sysweir made this policy, "
              "or the file has changed since; the paths are today's\n";
  return Result;
}

DILineInfo Input::locate(uint64_t Address) {
  // The outermost frame: the innermost is mostly libc's inline system call.
  std::optional<DIInliningInfo> Frames =
      expectedToStdOptional(Symbolizer.symbolizeInlinedCode(Path, {Address}));
  if (!Frames || !Frames->getNumberOfFrames())
    return {};
  return Frames->getFrame(Frames->getNumberOfFrames() - 1);
}

std::string Input::functionAt(uint64_t Address) {
  std::string Name = locate(Address).FunctionName;
  return Name == DILineInfo::BadString ? "" : printable(Name);
}

std::string Input::sourceLineAt(uint64_t Address) {
  DILineInfo Where = locate(Address);
  if (!Where.Line)
    return "";
  return printable(sys::path::filename(Where.FileName)) + ":" +
         std::to_string(Where.Line);
}

std::string printable(StringRef Text) {
  std::string Escaped;
  raw_string_ostream(Escaped).write_escaped(Text, /*UseHexEscapes=*/true);
  return Escaped;
}

} // namespace sysembed
