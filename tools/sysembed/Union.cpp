// SPDX-License-Identifier: MIT

#include "Union.h"
#include "sysweir/Errors.h"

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
    AddNew(Union.Assumed, Part.Assumed);
    AddNew(Union.Notes, Part.Notes);
  }
  // What stands behind a bare list may need any argument of any call.
  if (!Union.KnowsArguments)
    Union.Arguments.clear();
  return Union;
}

std::string describeOpenExec(StringRef Where) {
  return Where.str() + " may exec a program that is not known by name";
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
            ? "Give --deny exec, or the policies of the programs that it runs "
              "beside its own, "
              "or for inject a --recipe. For embed, --signed-children says "
              "that each has a signed filter of its own."
        : Gap.contains("working directory")
            ? "Extract with a --library-path that says where it is started."
        : Gap.contains("with a name") || Gap.contains("LD_PRELOAD") ||
                Gap.contains("audit or filter library")
            ? "Extract with a --dl-file that lists the libraries, directories "
              "or patterns that it "
              "loads, or [] for none."
            : "Give a policy file with all that it calls.");
  bool IsOwn = any_of(
      Set.Gaps, [](StringRef Gap) { return !Gap.contains("inherit the set"); });
  return failure(Twine(IsOwn ? "the policy is incomplete"
                             : "not all that it starts is known") +
                 ", so the filter could stop a correct program:\n  " +
                 join(Set.Gaps, "\n  ") + "\n" + join(Remedies, "\n") +
                 "\nOr give --allow-incomplete.");
}

} // namespace sysembed
