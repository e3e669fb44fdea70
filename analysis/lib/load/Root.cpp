// SPDX-License-Identifier: MIT

#include "sysweir/Root.h"
#include "sysweir/Errors.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"
#include <atomic>
#include <fnmatch.h>
#include <linux/limits.h>
#include <mutex>
#include <set>
#include <unistd.h>

using namespace llvm;

namespace sysweir {

static std::atomic<uint64_t> ElfBytes;
static std::set<sys::fs::UniqueID> Counted;

uint64_t elfBytesRead() { return ElfBytes; }

void forgetElfBytesRead() {
  ElfBytes = 0;
  Counted.clear();
}

static void countElfFile(const sys::fs::file_status &Status) {
  static std::mutex Lock;
  std::lock_guard Guard(Lock);
  if (Counted.insert(Status.getUniqueID()).second)
    ElfBytes += Status.getSize();
}

Expected<std::unique_ptr<MemoryBuffer>> mapRegularFile(const Twine &Path) {
  constexpr uint64_t MaxSize = uint64_t(8) << 30;
  sys::fs::file_status Status;
  if (std::error_code Code = sys::fs::status(Path, Status))
    return errorCodeToError(Code);
  if (!sys::fs::is_regular_file(Status))
    return failure("not a regular file");
  if (Status.getSize() > MaxSize)
    return failure("larger than a file may be, 8 GiB");
  ErrorOr<std::unique_ptr<MemoryBuffer>> File = MemoryBuffer::getFile(
      Path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (File && (*File)->getBuffer().starts_with(ELF::ElfMagic))
    countElfFile(Status);
  return errorOrToExpected(std::move(File));
}

Expected<std::unique_ptr<MemoryBuffer>> readRegularFile(const Twine &Path) {
  Expected<std::unique_ptr<MemoryBuffer>> File = mapRegularFile(Path);
  if (!File)
    return fileError(Path, File.takeError());
  return File;
}

Expected<Root> Root::open(StringRef Directory) {
  SmallString<256> Real;
  if (std::error_code Code = sys::fs::real_path(Directory, Real))
    return fileError(Directory, Code);
  if (!sys::fs::is_directory(Real))
    return fileError(Directory, failure("not a directory"));
  Root Result;
  Result.Directory = Real.str().rtrim('/');
  return Result;
}

bool Root::holds(StringRef Path) const {
  return Path.consume_front(Directory) && (Path.empty() || Path[0] == '/');
}

std::string Root::inner(StringRef Path) const {
  return (holds(Path) ? Path.drop_front(Directory.size()) : Path).str();
}

/// A broken link counts, or this machine's own file would stand in for it.
bool Root::hasEntry(StringRef Path) const {
  std::optional<std::string> Parent = resolve(sys::path::parent_path(Path));
  return resolve(Path) ||
         (Parent &&
          sys::fs::is_symlink_file(*Parent + "/" + sys::path::filename(Path)));
}

std::string Root::locate(StringRef Named) const {
  SmallString<256> Path = Named;
  if (Named.starts_with("/") && !holds(Named) && hasEntry(outer(Named)))
    return outer(Named);
  if (sys::fs::make_absolute(Path))
    return Named.str();
  sys::path::remove_dots(Path);
  return Path.str().str();
}

std::optional<std::string> Root::resolve(StringRef Path) const {
  constexpr unsigned MaxLinks = 40;
  if (Path.size() >= PATH_MAX) {
    errno = ENAMETOOLONG;
    return std::nullopt;
  }
  // The root's own path has no links.
  std::string Done = holds(Path) ? Directory : "",
              Rest = Path.drop_front(Done.size()).str();
  for (unsigned Xrefs = 0; !Rest.empty();) {
    auto [Name, After] = StringRef(Rest).split('/');
    std::string Next = After.str(), Here = Done + "/" + Name.str();
    std::array<char, PATH_MAX> Link;
    if (Name == "..") {
      if (Done != Directory && !Done.empty())
        Done.resize(Done.rfind('/'));
    } else if (Name.empty() || Name == ".") {
    } else if (ssize_t Size = readlink(Here.c_str(), Link.data(), Link.size());
               Size > 0) {
      if (++Xrefs > MaxLinks) {
        errno = ELOOP;
        return std::nullopt;
      }
      if (Link[0] == '/')
        Done = holds(Done) ? Directory : "";
      Next = (StringRef(Link.data(), Size) + "/" + Next).str();
    } else if (errno == EINVAL) {
      Done = Here;
    } else {
      return std::nullopt;
    }
    Rest = Next;
  }
  return Done.empty() ? "/" : Done;
}

std::string Root::text(StringRef Path) const {
  auto File =
      expectedToStdOptional(readRegularFile(resolve(Path).value_or("")));
  return File ? (*File)->getBuffer().str() : "";
}

std::vector<std::string> Root::list(StringRef Path) const {
  std::vector<std::string> Paths;
  std::optional<std::string> Real = resolve(Path);
  if (!Real)
    return Paths;
  std::error_code Code;
  for (sys::fs::directory_iterator It(*Real, Code, /*follow_symlinks=*/false);
       !Code && It != sys::fs::directory_iterator(); It.increment(Code))
    Paths.push_back(
        (Path.rtrim('/') + "/" + sys::path::filename(It->path())).str());
  sort(Paths);
  return Paths;
}

std::vector<std::string> Root::match(StringRef Pattern) const {
  if (resolve(Pattern))
    return {Pattern.str()};
  std::vector<std::string> Paths;
  if (Pattern.find_first_of("*?[") == Pattern.npos || !Pattern.contains('/'))
    return Paths;
  auto [Parent, Last] = Pattern.rsplit('/');
  for (const std::string &Above : match(Parent.empty() ? "/" : Parent))
    for (std::string &Path : list(Above))
      if (!fnmatch(Last.str().c_str(), Path.c_str() + Path.rfind('/') + 1,
                   FNM_PERIOD))
        Paths.push_back(std::move(Path));
  return Paths;
}

static std::string hash(StringRef Contents) {
  return utohexstr(xxh3_64bits(Contents), /*LowerCase=*/true, /*Width=*/16);
}

std::string Root::digest(StringRef Path) const {
  auto OfFile = [&](StringRef Any) {
    auto File =
        expectedToStdOptional(readRegularFile(resolve(Any).value_or("")));
    return File ? hash((*File)->getBuffer()) : "";
  };
  std::string Members;
  for (const std::string &Member : list(Path))
    Members += sys::path::filename(Member).str() + OfFile(Member);
  return Members.empty() ? OfFile(Path) : hash(Members);
}

} // namespace sysweir
