// SPDX-License-Identifier: MIT
//
// sysembed sign. evmctl does the signing.

#include "Commands.h"
#include "Input.h"
#include "Tool.h"
#include "sysweir/Errors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

/// evmctl must not take a name for an option.
static std::string asOperand(StringRef Path) {
  return (Path.starts_with("-") ? "./" : "") + Path.str();
}

/// Given a key that cannot sign a digest, evmctl 1.4 reports this and succeeds.
static constexpr StringLiteral UnfilledBuffer = "signature: 1023 bytes";

/// The error is what evmctl said.
static Error runEvmctl(StringRef Evmctl, StringRef Key,
                       std::vector<StringRef> Words, StringRef Path) {
  std::string KeyPath = asOperand(Key), FilePath = asOperand(Path);
  Words.insert(Words.begin(), Evmctl);
  Words.insert(Words.end(),
               {"--hashalgo", "sha256", "--key", KeyPath, FilePath});
  Expected<ToolOutcome> Run = runTool(Evmctl, Words);
  if (!Run)
    return Run.takeError();
  if (Run->HasFailed || StringRef(Run->Said).contains(UnfilledBuffer))
    return failure(Run->Said);
  return Error::success();
}

/// Any file may be signed, as IMA can appraise libraries and scripts too.
static Expected<std::vector<StringRef>> filesToSign(ArrayRef<StringRef> Paths) {
  std::vector<StringRef> Files;
  for (StringRef Path : Paths) {
    // In a staged root, a link may lead to one of this machine's own files.
    if (sys::fs::is_symlink_file(Path)) {
      warn(printablePath(Path) +
           " is a symbolic link, and is left out: sign the file itself");
      continue;
    }
    if (Error E = readRegularFile(Path).takeError())
      return std::move(E);
    if (auto Program = expectedToStdOptional(Input::open(Path))) {
      if (Error E = (*Program)->confinement().takeError())
        return std::move(E);
      if ((*Program)->image().hasDamagedSections())
        return fileError(Path,
                         failure("truncated, so it may have lost a filter"));
    }
    Files.push_back(Path);
  }
  if (Files.empty())
    return failure("nothing to sign");
  return Files;
}

Expected<Answer> sign(const Arguments &Args) {
  StringRef Key = Args.value(OPT_key);
  if (Error E = readRegularFile(Key).takeError())
    return std::move(E);
  Expected<std::vector<StringRef>> Files = filesToSign(Args.Operands);
  if (!Files)
    return Files.takeError();
  ErrorOr<std::string> Evmctl = sys::findProgramByName("evmctl");
  if (!Evmctl)
    return failure("evmctl is missing: install ima-evm-utils");

  // A dry run, as evmctl stores a signature even if it could not compute one.
  if (errorToBool(runEvmctl(*Evmctl, Key, {"ima_sign", "-n"}, Files->front())))
    return fileError(
        Key, failure("not an RSA or ECDSA private key in PEM form, or its "
                     "password is not in EVMCTL_KEY_PASSWORD"));
  // A portable signature leaves the inode out, and so survives a copy. evmctl
  // would still ask for its generation, which tmpfs and overlayfs do not have.
  for (StringRef Path : *Files)
    if (Error E = runEvmctl(
            *Evmctl, Key,
            {"sign", "--imasig", "--portable", "--generation", "0"}, Path))
      return fileError(
          Path,
          failure("cannot store the signature, which takes root or fakeroot "
                  "and a file system with extended attributes:\n" +
                  toString(std::move(E))));
  return Answer::Done;
}

} // namespace sysembed
