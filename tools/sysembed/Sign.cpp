// SPDX-License-Identifier: MIT
//
// sysembed sign. evmctl does the signing.

#include "Commands.h"
#include "Input.h"
#include "sysweir/Errors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Program.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

/// evmctl must not take a name for an option.
static std::string absolute(StringRef Path) {
  SmallString<256> Result = Path;
  sys::fs::make_absolute(Result);
  return Result.str().str();
}

static Error explainFailure(StringRef Key, StringRef Path, StringRef Said) {
  if (Said.contains("setxattr"))
    return createFileError(
        Path, failure("cannot store the signature: that takes root or "
                      "fakeroot, and a file system with extended attributes\n" +
                      Said));
  if (Said.contains("PrivateKey") || Said.contains("keyfile"))
    return createFileError(Key,
                           failure("not a private key in PEM form, or its "
                                   "password is not in EVMCTL_KEY_PASSWORD"));
  return createFileError(Path, failure("evmctl failed\n" + Said));
}

static Error signFile(StringRef Evmctl, StringRef Key, StringRef Path) {
  SmallString<256> Log;
  if (std::error_code Cause =
          sys::fs::createTemporaryFile("sysembed", "log", Log))
    return failure("cannot create a temporary file: " + Cause.message());
  FileRemover Remover(Log);

  // A portable signature leaves the inode out, so it survives a copy into an
  // image.
  std::string KeyPath = absolute(Key), FilePath = absolute(Path);
  StringRef Words[] = {"evmctl",     "sign",       "--imasig",
                       "--portable", "--hashalgo", "sha256",
                       "--key",      KeyPath,      FilePath};
  std::optional<StringRef> Streams[] = {"", Log, Log};
  if (!sys::ExecuteAndWait(Evmctl, Words, std::nullopt, Streams))
    return Error::success();
  ErrorOr<std::unique_ptr<MemoryBuffer>> Said = MemoryBuffer::getFile(Log);
  return explainFailure(Key, Path, Said ? (*Said)->getBuffer().trim() : "");
}

Expected<Answer> sign(const Arguments &Args) {
  StringRef Key = Args.value("--key");
  if (Error E = readRegularFile(Key).takeError())
    return std::move(E);
  // Any file may be signed, as IMA can appraise libraries and scripts too. But
  // none is, if one is missing or has a policy that the kernel would refuse.
  for (StringRef Path : Args.Operands) {
    if (Error E = readRegularFile(Path).takeError())
      return std::move(E);
    if (auto Program = expectedToStdOptional(Input::open(Path)))
      if (Error E = (*Program)->confinement().takeError())
        return std::move(E);
  }

  ErrorOr<std::string> Evmctl = sys::findProgramByName("evmctl");
  if (!Evmctl)
    return failure("evmctl is missing: install ima-evm-utils");
  for (StringRef Path : Args.Operands)
    if (Error E = signFile(*Evmctl, Key, Path))
      return std::move(E);
  return Answer::Done;
}

} // namespace sysembed
