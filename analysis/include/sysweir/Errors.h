// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_ERRORS_H
#define SYSWEIR_ERRORS_H

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/Unicode.h"

namespace sysweir {

inline llvm::Error failure(const llvm::Twine &Message) {
  return llvm::createStringError(llvm::inconvertibleErrorCode(), Message);
}

inline std::string hex(uint64_t Value) {
  return "0x" + llvm::utohexstr(Value, /*LowerCase=*/true);
}

/// Names from a file are the file's to choose: they must not drive a terminal.
inline std::string printable(llvm::StringRef Text) {
  std::string Escaped;
  llvm::raw_string_ostream(Escaped).write_escaped(Text, /*UseHexEscapes=*/true);
  return Escaped;
}

/// The same for the name of a file, which may be in any language.
inline std::string printablePath(const llvm::Twine &Path) {
  std::string Text = Path.str();
  return llvm::sys::unicode::columnWidthUTF8(Text) < 0 ? printable(Text) : Text;
}

inline llvm::Error fileError(const llvm::Twine &Path, llvm::Error Cause) {
  return llvm::createFileError(printablePath(Path), std::move(Cause));
}
inline llvm::Error fileError(const llvm::Twine &Path, std::error_code Cause) {
  return fileError(Path, llvm::errorCodeToError(Cause));
}

} // namespace sysweir

#endif
