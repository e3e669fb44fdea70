// SPDX-License-Identifier: MIT
//
// JSON as people save it. Errors do not name the file.

#ifndef SYSEMBED_JSON_H
#define SYSEMBED_JSON_H

#include "llvm/Support/JSON.h"

namespace sysembed {

/// An error shows \p Example as what was expected.
llvm::Expected<llvm::json::Value> parseJson(llvm::StringRef Text,
                                            llvm::StringRef Example);
/// "-" is the standard input.
llvm::Expected<llvm::json::Value> readJson(llvm::StringRef Path,
                                           llvm::StringRef Example);

/// Short, and fit to print.
std::string shown(const llvm::json::Value &Value);
llvm::Error checkKeys(const llvm::json::Object &Keys,
                      llvm::ArrayRef<llvm::StringRef> Known);
/// None if the key is absent.
llvm::Expected<std::vector<std::string>>
stringsAt(const llvm::json::Object &Keys, llvm::StringRef Key);

} // namespace sysembed

#endif
