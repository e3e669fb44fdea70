// SPDX-License-Identifier: MIT

#include "Recipe.h"
#include "Family.h"
#include "Json.h"
#include "sysweir/Errors.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {
namespace {

constexpr StringLiteral Example =
    R"({"mode": "union", "programs": [{"path": "/bin/sh"}]})";

struct Member {
  std::string Path, Policy;
  /// None if the recipe leaves it to the program's code.
  std::optional<std::vector<std::string>> Execs;
};

struct Recipe {
  bool IsUnion;
  std::vector<Member> Members;
};

Expected<Member> readMember(const json::Value &Entry, StringRef Directory) {
  auto Beside = [&](StringRef Named) {
    SmallString<256> Path = Named.trim();
    sys::fs::make_absolute(Directory, Path);
    return Path.str().str();
  };
  const json::Object *Keys = Entry.getAsObject();
  if (Error E = Keys ? checkKeys(*Keys, {"path", "policy", "execs"})
                     : Error::success())
    return std::move(E);
  if (!Keys || !Keys->getString("path"))
    return failure(R"(each of "programs" must be an object with a "path")");
  if (Keys->get("policy") && !Keys->getString("policy"))
    return failure(R"("policy" must be the name of a file)");

  Member Result{Beside(*Keys->getString("path"))};
  if (Keys->get("policy"))
    Result.Policy = Beside(*Keys->getString("policy"));
  if (!Keys->get("execs"))
    return Result;
  if (Error E = stringsAt(*Keys, "execs").moveInto(Result.Execs))
    return std::move(E);
  for (std::string &Child : *Result.Execs)
    Child = Beside(Child);
  return Result;
}

Expected<Recipe> readRecipe(StringRef Path) {
  Expected<json::Value> Value = readJson(Path, Example);
  if (!Value)
    return Value.takeError();
  const json::Object *Keys = Value->getAsObject();
  if (Error E =
          Keys ? checkKeys(*Keys, {"mode", "programs"}) : Error::success())
    return std::move(E);
  if (!Keys || !Keys->getArray("programs"))
    return failure("not a recipe such as " + Example);
  std::string Mode = Keys->getString("mode").value_or("").trim().lower();
  if (Mode != "union" && Mode != "hierarchical")
    return failure(R"("mode" must be "union" or "hierarchical")");

  SmallString<256> Directory = sys::path::parent_path(Path);
  if (std::error_code Code = sys::fs::make_absolute(Directory))
    return errorCodeToError(Code);
  Recipe Result{Mode == "union"};
  for (const json::Value &Entry : *Keys->getArray("programs"))
    if (Error E = readMember(Entry, Directory)
                      .moveInto(Result.Members.emplace_back()))
      return std::move(E);
  return Result;
}

} // namespace

Expected<SetPolicy> followRecipe(Policies &Source, StringRef Path,
                                 const Input &Program) {
  Expected<Recipe> Plan = readRecipe(Path);
  if (!Plan)
    return fileError(Path, Plan.takeError());
  const Root &System = Source.system();
  SetVector<const Member *> Wanted;
  auto Want = [&](StringRef Named) {
    auto Real = [&](StringRef Any) {
      return System.resolve(System.locate(Any)).value_or(Any.str());
    };
    auto Found = find_if(Plan->Members, [&](const Member &M) {
      return Real(M.Path) == Real(Named);
    });
    if (Found == Plan->Members.end())
      return fileError(
          Path, failure(R"("programs" does not list )" + printable(Named)));
    Wanted.insert(&*Found);
    return Error(Error::success());
  };
  if (Error E = Want(Program.path()))
    return std::move(E);
  for (const Member &M : Plan->Members)
    if (Plan->IsUnion)
      Wanted.insert(&M);

  std::vector<SetPolicy> Parts;
  std::vector<std::string> Unanswered;
  while (Parts.size() < Wanted.size()) {
    const Member &M = *Wanted[Parts.size()];
    Arch A = Program.image().arch();
    SetPolicy &Part = Parts.emplace_back();
    if (Error E = (M.Policy.empty() ? Source.derive(M.Path)
                                    : Source.read(M.Policy, A))
                      .moveInto(Part))
      return std::move(E);
    if (Part.Architecture != A)
      return fileError(M.Path, failure("not a program for " + archName(A)));
    Part.Program = System.inner(M.Path);
    for (const std::string &Child :
         M.Execs.value_or(std::vector<std::string>()))
      if (Error E = Want(Child))
        return std::move(E);

    // The user knows better than the code what is run.
    if (M.Execs)
      Part.Execs = Part.Commands = {};
    else if (!Plan->IsUnion && Part.canExec())
      Unanswered.push_back(printable(Part.Program) +
                           R"( can exec, and has no "execs" in the recipe: )"
                           "what it runs will inherit the set");
    Part.OpenExecs.clear();
  }
  Expected<SetPolicy> Result = uniteWithChildren(Source, Parts);
  if (Result)
    append_range(Result->Gaps, Unanswered);
  return Result;
}

} // namespace sysembed
