#ifndef SYSWEIR_FUZZ_H
#define SYSWEIR_FUZZ_H

#include "sysweir/Image.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include <fstream>
#include <unistd.h>

/// Each fuzzer defines it.
void fuzz(sysweir::Bytes Input);

// NOLINTNEXTLINE(misc-definitions-in-headers): one file includes it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *Data, size_t Size) {
  fuzz({Data, Size});
  return 0;
}

inline void require(bool Holds) {
  if (!Holds)
    abort();
}

/// A refusal must say something.
template <typename T> std::optional<T> accepted(llvm::Expected<T> Result) {
  if (Result)
    return std::move(*Result);
  require(!toString(Result.takeError()).empty());
  return std::nullopt;
}

/// For readers that take a path.
class Scratch {
public:
  Scratch() { require(!llvm::sys::fs::createUniqueDirectory("fuzz", Path)); }
  ~Scratch() { require(!llvm::sys::fs::remove_directories(Path)); }

  llvm::StringRef path() const { return Path; }
  std::string write(llvm::StringRef Name, sysweir::Bytes Contents) const {
    std::string File = (Path + Name).str();
    require(
        !llvm::sys::fs::create_directories(llvm::sys::path::parent_path(File)));
    unlink(File.c_str());
    std::ofstream(File) << llvm::toStringRef(Contents).str();
    return File;
  }

private:
  llvm::SmallString<64> Path;
};

#endif
