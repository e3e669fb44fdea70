// SPDX-License-Identifier: MIT
//
// Names for addresses. LLVM's DWARF reader trusts its input, and opens the
// files that it names, so it runs in a child that may crash or hang.

#ifndef SYSEMBED_SYMBOLIZER_H
#define SYSEMBED_SYMBOLIZER_H

#include <cstdint>
#include <string>
#include <sys/types.h>

namespace sysembed {

class Symbolizer {
public:
  /// Fit to print, and empty where the file does not say.
  struct Place {
    std::string Function;
    /// As "file:line".
    std::string Line;
  };

  explicit Symbolizer(std::string Path) : Path(std::move(Path)) {}
  Symbolizer(const Symbolizer &) = delete;
  ~Symbolizer() { stop(); }

  /// If the child fails it warns once, and knows nothing from then on.
  Place at(uint64_t Address);

private:
  void start();
  void stop();

  std::string Path;
  pid_t Child = 0;
  int Socket = -1;
  bool HasFailed = false;
};

} // namespace sysembed

#endif
