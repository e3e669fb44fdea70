// SPDX-License-Identifier: MIT
//
// A set of system calls as JSON: what `extract` or `inspect --json` prints, or
// a bare array.

#ifndef SYSEMBED_POLICYFILE_H
#define SYSEMBED_POLICYFILE_H

#include "sysweir/Extraction.h"
#include "sysweir/Image.h"
#include "sysweir/Powers.h"

namespace sysembed {

inline constexpr int PolicyFileVersion = 1;

using Names = std::set<std::string>;

/// All text but paths is fit to print.
struct SetPolicy : sysweir::AllowedCalls {
  SetPolicy() = default;
  explicit SetPolicy(sysweir::Arch A) : AllowedCalls{A} {}

  /// False if it is from a file that says nothing of them.
  bool KnowsArguments = true;
  /// Calls and powers that are to fail, although its code has them.
  Names Denied;
  /// Why the program may need more. Empty if it is complete.
  std::vector<std::string> Gaps;
  /// What would be gaps, but for --dl-file.
  std::vector<std::string> Waived;
  /// What its completeness rests on.
  std::vector<std::string> Assumed;
  std::vector<std::string> Notes;

  /// What it was made from: inner paths, and for all but the program digests.
  std::string Program, BuildId;
  std::set<std::pair<std::string, std::string>> Sources;
  /// The programs that it names, and where it runs one that it does not.
  Names Execs;
  std::vector<std::string> OpenExecs;
  /// What it gives to a shell, if that is constant.
  Names Commands;

  /// By the name of a call or a power.
  std::map<std::string, std::vector<std::string>> Reasons;
  std::map<std::string, Names> Functions;

  Names names() const;
  bool canExec() const;
  bool deniesExec() const {
    return Denied.count("exec") || Denied.count("execve");
  }
  llvm::Expected<std::vector<sysweir::Grant>> parseDenied() const;
  /// The names in Denied must be good.
  sysweir::AllowedCalls lessDenied() const;
  /// It was extracted from a program that has no libraries.
  bool isOfStaticProgram() const { return !Program.empty() && Sources.empty(); }
  /// What is waived, and the notes.
  std::vector<std::string> remarks() const;
  /// Gaps, remarks and hazards.
  std::vector<std::string> warnings() const;
  /// Lines, or nothing if it is not known.
  std::string reasonFor(const std::string &Name, llvm::StringRef Indent) const;
};

/// It is not a program, and begins or is named as JSON would be.
bool isPolicyFile(llvm::StringRef Path);

/// "-" is the standard input. Errors name the file. A file that does not name
/// its architecture is for \p A, or else for x86-64.
llvm::Expected<SetPolicy> readPolicyFile(llvm::StringRef Path,
                                         std::optional<sysweir::Arch> A);
std::string encodePolicyFile(const SetPolicy &Set,
                             std::optional<bool> IsStale = std::nullopt);

/// The notes beside a filter: a policy's gaps, waived or not, its assumptions,
/// its sources and what it denies. Empty if it has none.
std::string encodeNotes(const SetPolicy &Set);
llvm::Expected<SetPolicy> decodeNotes(sysweir::Bytes Notes);

} // namespace sysembed

#endif
