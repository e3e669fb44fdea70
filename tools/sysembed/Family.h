// SPDX-License-Identifier: MIT
//
// All the programs that run under one filter, found from the root.

#ifndef SYSEMBED_FAMILY_H
#define SYSEMBED_FAMILY_H

#include "Policies.h"
#include "ShellScript.h"
#include <deque>

namespace sysembed {

class Family {
public:
  /// With \p DeniesExec only scripts and command lines start programs.
  Family(Policies &Source, bool DeniesExec)
      : Source(Source), System(Source.system()), DeniesExec(DeniesExec) {}

  /// Those that the user has given, with what they start. Any second one is
  /// taken to stand for all that is not known by name.
  llvm::Error add(llvm::ArrayRef<SetPolicy> Given);
  /// Command lines that no shell reads. The first one's program must exist.
  llvm::Error start(llvm::ArrayRef<Words> Commands);
  /// The user will give all that is not known by name.
  void vouch() { IsVouchedFor = true; }

  /// The programs and scripts that run, as inner paths.
  const Names &files() const { return Files; }
  /// Why it may run anything. Empty if all that it runs is known.
  llvm::ArrayRef<std::string> open() const { return Open; }
  /// It denies what the first of them does.
  SetPolicy united() const;

  /// Searched for a bare name, before the usual directories.
  std::string SearchPath;
  /// Each that it may be in. Empty if they are not known.
  Names WorkingDirectories;
  std::map<std::string, std::string> Environment;

private:
  using Variables = std::map<std::string, Names>;

  std::vector<std::string> find(llvm::StringRef Name);
  llvm::Error run(llvm::ArrayRef<std::string> Command, llvm::StringRef By);
  llvm::Error runFile(const std::string &Path,
                      llvm::ArrayRef<std::string> Command, bool IsInterpreter);
  llvm::Expected<bool> runArguments(llvm::ArrayRef<std::string> Command);
  llvm::Error addChildren(const SetPolicy &Parent);
  llvm::Error runShell(llvm::ArrayRef<std::string> Command);
  void readScript(llvm::StringRef Text, Variables &Known,
                  std::vector<Words> &Commands, Names &Sourced);
  void changeDirectory(llvm::StringRef To);
  llvm::Error runScript(llvm::StringRef Text, llvm::StringRef Name,
                        llvm::ArrayRef<std::string> Arguments);
  void leaveOpen(const std::string &Why) {
    if (Words &To = IsVouchedFor ? Vouched : Open; !llvm::is_contained(To, Why))
      To.push_back(Why);
  }

  Policies &Source;
  const sysweir::Root &System;
  bool DeniesExec, IsVouchedFor = false;
  std::deque<SetPolicy> Parts;
  /// By real path.
  std::map<std::string, const SetPolicy *> Members;
  std::set<std::pair<std::string, Words>> Seen;
  std::set<std::pair<std::string, std::string>> Sources;
  Names Files, Assumed;
  Words Open, Vouched;
  unsigned Depth = 0;
};

/// The union of \p Given and of what they start, with a gap for each program
/// that is not known.
llvm::Expected<SetPolicy> uniteWithChildren(Policies &Source,
                                            llvm::ArrayRef<SetPolicy> Given);

} // namespace sysembed

#endif
