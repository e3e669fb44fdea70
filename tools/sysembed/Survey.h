// SPDX-License-Identifier: MIT
//
// The summary of many extractions.

#ifndef SYSEMBED_SURVEY_H
#define SYSEMBED_SURVEY_H

#include "PolicyFile.h"
#include "llvm/Support/JSON.h"

namespace sysembed {

class Survey {
public:
  /// What add() needs of one program, in a form that can cross a pipe.
  static llvm::json::Value entryFor(const SetPolicy &Set,
                                    const sysweir::Extraction &Details);
  void add(const llvm::json::Object &Entry);
  void addFailure(llvm::StringRef Message);
  void addOtherFile() { ++OtherFiles; }

  bool hasFailures() const { return !Failures.empty(); }
  void printJson(llvm::raw_ostream &Out) const;
  void printText(llvm::raw_ostream &Out) const;

private:
  /// Of programs.
  using Counts = std::map<std::string, int64_t>;

  size_t sizeAt(unsigned Percentile) const;

  std::multiset<size_t> Sizes;
  size_t Complete = 0, Execs = 0, OtherFiles = 0;
  Counts GapKinds, Gaps, Callers, Powers, Syscalls;
  Names Failures;
};

} // namespace sysembed

#endif
