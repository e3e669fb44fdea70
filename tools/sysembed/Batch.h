// SPDX-License-Identifier: MIT
//
// Work on many inputs, none of which can end the others.

#ifndef SYSEMBED_BATCH_H
#define SYSEMBED_BATCH_H

#include "llvm/Support/JSON.h"

namespace sysembed {

struct Batch {
  /// Zero for as many as there are processors.
  unsigned Threads;
  /// Runs in another process, on those threads.
  llvm::function_ref<llvm::json::Value(llvm::StringRef Input)> Work;
  /// For each input, one of these runs in this process.
  llvm::function_ref<void(const llvm::json::Value &Result)> Done;
  llvm::function_ref<void(llvm::StringRef Input, llvm::StringRef Why)> Died;

  llvm::Error run(std::vector<std::string> Inputs) const;
};

} // namespace sysembed

#endif
