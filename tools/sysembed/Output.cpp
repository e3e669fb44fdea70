// SPDX-License-Identifier: MIT

#include "Output.h"
#include "Commands.h"
#include "sysweir/Errors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"
#include <csignal>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static Error lastError() { return errorCodeToError(errnoAsErrorCode()); }

static void copyAttributes(const std::string &Original, int File) {
  std::vector<char> List(XATTR_LIST_MAX), Value(XATTR_SIZE_MAX);
  ssize_t ListSize = listxattr(Original.c_str(), List.data(), List.size());
  for (ssize_t At = 0; At < ListSize; At += strlen(&List[At]) + 1) {
    StringRef Name = &List[At];
    if (Name == "security.ima")
      warn("the signature of " + printablePath(Original) +
           " does not cover the new filter: sign again");
    if (Name == "security.ima" || Name == "security.evm")
      continue;
    ssize_t Size =
        getxattr(Original.c_str(), &List[At], Value.data(), Value.size());
    if (Size < 0 || fsetxattr(File, &List[At], Value.data(), Size, 0)) {
      std::string Cause = toString(lastError());
      warn("cannot keep the attribute " + printable(Name) + ": " + Cause);
    }
  }
}

/// In this order, because each step may clear what a later one sets.
static Error copyIdentity(int File, const std::string &Original) {
  struct stat Status = {};
  if (stat(Original.c_str(), &Status))
    return lastError();
  mode_t Mode = Status.st_mode & ALLPERMS;
  if (fchown(File, Status.st_uid, Status.st_gid) &&
      (Mode & (S_ISUID | S_ISGID))) {
    warn("cannot keep the owner of " + printablePath(Original) +
         ", so the copy is not set-user-ID or set-group-ID");
    Mode &= ~(S_ISUID | S_ISGID);
  }
  if (fchmod(File, Mode))
    return lastError();
  copyAttributes(Original, File);
  return fsync(File) ? lastError() : Error::success();
}

static Error fill(int File, Bytes Contents) {
  while (!Contents.empty()) {
    ssize_t Written = write(File, Contents.data(), Contents.size());
    if (Written < 0)
      return lastError();
    Contents = Contents.drop_front(Written);
  }
  return Error::success();
}

static Error replace(StringRef Path, Bytes Contents,
                     function_ref<Error(int File)> Finish) {
  SmallString<256> Target;
  if (sys::fs::real_path(Path, Target))
    Target = Path;
  else if (!sys::fs::is_regular_file(Target))
    return fileError(Path, failure("not a regular file"));

  SmallString<256> Scratch = sys::path::parent_path(Target);
  sys::path::append(Scratch, ".sysembed-XXXXXX");
  int File = mkstemp(const_cast<char *>(Scratch.c_str()));
  if (File < 0)
    return fileError(Path, lastError());
  sys::RemoveFileOnSignal(Scratch);
  // Past a limit on file size the write then fails, and is reported.
  std::signal(SIGXFSZ, SIG_IGN);

  Error Failure = fill(File, Contents);
  if (!Failure)
    Failure = Finish(File);
  if (close(File) && !Failure)
    Failure = lastError();
  if (!Failure && rename(Scratch.c_str(), Target.c_str()))
    Failure = lastError();
  if (Failure)
    unlink(Scratch.c_str());
  sys::DontRemoveFileOnSignal(Scratch);
  return Failure ? fileError(Path, std::move(Failure)) : Error::success();
}

Error writeLike(StringRef Original, StringRef Path, Bytes Contents) {
  if (sys::fs::file_status Status; !sys::fs::status(Path, Status) &&
                                   sys::fs::is_regular_file(Status) &&
                                   Status.getLinkCount() > 1)
    return fileError(
        Path, failure("has other hard links, which would run without the "
                      "filter: write a new file, and link each name to that"));
  return replace(Path, Contents,
                 [&](int File) { return copyIdentity(File, Original.str()); });
}

Error writeText(StringRef Path, StringRef Text) {
  if (Path.empty() || Path == "-" || Path == "/dev/stdout") {
    outs() << Text;
    return Error::success();
  }
  if (Path == "/dev/null")
    return Error::success();
  static const mode_t Mask = sys::fs::getUmask();
  return replace(Path, arrayRefFromStringRef(Text), [](int File) {
    return fchmod(File, DEFFILEMODE & ~Mask) ? lastError() : Error::success();
  });
}

} // namespace sysembed
