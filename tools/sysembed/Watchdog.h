// SPDX-License-Identifier: MIT
//
// Ends the process with an error when an input takes far more time or memory
// than real ones of its size. That bounds every count and nesting at once, also
// in LLVM's readers, and never leaves a set that is cut short.

#ifndef SYSEMBED_WATCHDOG_H
#define SYSEMBED_WATCHDOG_H

#include "llvm/ADT/StringRef.h"
#include <functional>
#include <list>

namespace sysembed {

/// Work on one input, which the error will name. The time starts afresh as
/// each begins. Threads may have one each.
class Watched {
public:
  explicit Watched(llvm::StringRef Input);
  Watched(const Watched &) = delete;
  ~Watched();

private:
  std::list<std::string>::iterator Entry;
};

/// In a new process, which has lost the watchdog's thread. The limits count
/// from here, and \p Report takes the place of the error message.
void watchAfterFork(std::function<void(const std::string &Why)> Report);

} // namespace sysembed

#endif
