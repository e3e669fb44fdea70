// SPDX-License-Identifier: MIT
//
// Machine code in, policy out. docs/architecture.md describes the steps.

#ifndef SYSWEIR_ANALYSIS_H
#define SYSWEIR_ANALYSIS_H

#include "sysweir/Cfi.h"
#include "sysweir/Facts.h"
#include "sysweir/Policy.h"
#include "sysweir/Powers.h"
#include <memory>

namespace sysweir {

/// One step on the way to a system call.
struct Step {
  enum Kind : uint8_t {
    Start,
    Signal,
    Call,
    CallThroughPointer,
    Return,
    LongJump,
    Throw,
    Syscall,
  };
  Kind What;
  /// The function that the step arrives in.
  std::string Function;
  /// The calling instruction, the one returned to, or the site. Else zero.
  uint64_t Address;
  /// The system call that a step of that kind makes.
  uint32_t Number = 0;
};
using Path = std::vector<Step>;

/// Those of \p Words that follow a call instruction.
std::vector<uint64_t> returnAddressesAmong(const Image &Program,
                                           llvm::ArrayRef<uint64_t> Words);

struct Execs {
  std::set<std::string> Named;
  /// Where it runs a program that it does not name. Fit to print.
  std::vector<std::string> Open;
};

class Analysis {
public:
  /// \p Program and \p Known must outlive the result. \p LogLayers are those
  /// that will only log.
  static llvm::Expected<Analysis> run(Bytes Program, const Facts &Known,
                                      uint32_t LogLayers = 0);

  Analysis(Analysis &&) noexcept;
  ~Analysis();

  /// With those of origin and flow in \p Layers that can be enforced.
  Policy policy(uint32_t Layers) const;

  /// \p ObjectAt names the input that an address came from, for errors.
  llvm::Expected<CfiPlan>
  planCfi(llvm::function_ref<std::string(uint64_t)> ObjectAt);

  /// Why the flow layer cannot be enforced; empty if it can.
  const std::string &flowObstacle() const;
  /// Where the policy is wider than the program, or will stop it.
  const std::vector<std::string> &warnings() const;

  Execs execs() const;

  /// A likely way to one of some calls, from the start or by any number of
  /// steps from the call \p After; or from one call to the very next. Else
  /// empty.
  Path pathTo(llvm::ArrayRef<Grant> Goal,
              std::optional<uint32_t> After = std::nullopt) const;
  Path pathBetween(uint32_t First, uint32_t Next) const;
  /// Every function that was lifted.
  void dump(llvm::raw_ostream &Out) const;

private:
  struct Steps;
  explicit Analysis(std::unique_ptr<Steps> Done);
  std::unique_ptr<Steps> Done;
};

} // namespace sysweir

#endif
