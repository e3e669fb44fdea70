// SPDX-License-Identifier: MIT

#include "Union.h"
#include "sysweir/Errors.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

SetPolicy unite(ArrayRef<SetPolicy> Parts) {
  SetPolicy Union(Parts.front().Architecture);
  Union.Program = Parts.front().Program;
  Union.Denied = Parts.front().Denied;
  auto AddNew = [](std::vector<std::string> &To, ArrayRef<std::string> More) {
    Names Known(To.begin(), To.end());
    for (const std::string &Text : More)
      if (Known.insert(Text).second)
        To.push_back(Text);
  };
  for (const SetPolicy &Part : Parts) {
    Union.add(Part);
    Union.KnowsArguments &= Part.KnowsArguments;
    Union.Sources.insert(Part.Sources.begin(), Part.Sources.end());
    AddNew(Union.Gaps, Part.Gaps);
    AddNew(Union.Waived, Part.Waived);
    AddNew(Union.Notes, Part.Notes);
  }
  // What stands behind a bare list may need any argument of any call.
  if (!Union.KnowsArguments)
    Union.Arguments.clear();
  return Union;
}

/// execvp finds a bare name anywhere, and a link gives a program another.
static bool namesProgram(const Root &System, StringRef Name,
                         StringRef Program) {
  if (Name == Program || Name == "/proc/self/exe" ||
      (!Name.contains('/') && Name == sys::path::filename(Program)))
    return true;
  std::optional<std::string> Real = System.resolve(System.locate(Program));
  return Real &&
         any_of(ArrayRef<StringRef>{"", "/usr/bin/", "/bin/"},
                [&](StringRef Directory) {
                  return System.resolve(System.outer(Directory + Name)) == Real;
                });
}

std::string describeOpenExec(StringRef Where) {
  return Where.str() + " may exec a program that is not known by name";
}

SetPolicy uniteWithChildren(const Root &System, ArrayRef<SetPolicy> Parts) {
  SetPolicy Union = unite(Parts);
  // A set that does not say whose it is may be anybody's.
  bool HasUnnamed = Parts.size() > 1 && any_of(Parts, [](const SetPolicy &P) {
                      return P.Program.empty();
                    });
  Names Missing;
  for (const SetPolicy &Part : Parts)
    for (const std::string &Child : Part.Execs)
      if (!HasUnnamed && none_of(Parts, [&](const SetPolicy &Given) {
            return !Given.Program.empty() &&
                   namesProgram(System, Child, Given.Program);
          }))
        Missing.insert(printable(Child));
  for (const std::string &Child : Missing)
    Union.Gaps.push_back("it execs " + Child + ", which will inherit the set");
  bool HasChildren = any_of(Parts,
                            [&](const SetPolicy &P) {
                              return P.Program != Parts[0].Program;
                            }) ||
                     HasUnnamed;
  for (const SetPolicy &Part : Parts)
    for (const std::string &Where : Part.OpenExecs)
      if (HasChildren)
        Union.Notes.push_back(describeOpenExec(Where) +
                              ": it must be among those given");
      else if (&Part == Parts.data())
        Union.Gaps.push_back(describeOpenExec(Where) +
                             ", which will inherit the set");
  return Union;
}

Error requireComplete(SetPolicy &Set, const Arguments &Args) {
  if (!Set.Gaps.empty())
    Set.Arguments.clear();
  if (Set.Gaps.empty() || Args.has(OPT_allow_incomplete))
    return Error::success();
  std::set<StringRef> Remedies;
  for (StringRef Gap : Set.Gaps)
    Remedies.insert(
        Gap.contains("inherit the set")
            ? "Give the policies of the programs that it runs beside its own, "
              "or for inject a --recipe. For embed, --signed-children says "
              "that each has a signed filter of its own."
        : Gap.contains("working directory")
            ? "Extract with a --library-path that says where it is started."
        : Gap.contains("with a name") || Gap.contains("LD_PRELOAD") ||
                Gap.contains("audit or filter library")
            ? "Extract with a --dl-file that lists the libraries that it "
              "loads, or [] for none."
            : "Give a policy file with all that it calls.");
  return failure("the policy is incomplete, so the filter could stop a "
                 "correct program:\n  " +
                 join(Set.Gaps, "\n  ") + "\n" + join(Remedies, "\n") +
                 "\nOr give --allow-incomplete.");
}

} // namespace sysembed
