// SPDX-License-Identifier: MIT
//
// skopeo reads the forms that images come in, and umoci lays their layers over
// one another without following a link out of the root.

#include "Json.h"
#include "Service.h"
#include "Tool.h"
#include "sysweir/Errors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static Error runInstalled(ArrayRef<StringRef> Command) {
  ErrorOr<std::string> Tool = sys::findProgramByName(Command[0]);
  if (!Tool)
    return failure("to unpack it, install " + Command[0]);
  Expected<ToolOutcome> Run = runTool(*Tool, Command);
  if (!Run)
    return Run.takeError();
  if (Run->HasFailed)
    return failure(Command[0] + " failed: " + printable(Run->Said));
  return Error::success();
}

Bundle::~Bundle() {
  if (Scratch.empty())
    return;
  // An image may have directories that their owner cannot write.
  consumeError(runInstalled({"chmod", "-R", "u+rwX", Scratch}));
  if (std::error_code Code = sys::fs::remove_directories(Scratch, false))
    errs() << "sysembed: warning: " << Scratch << ": " << Code.message()
           << '\n';
}

Error Bundle::unpack(StringRef Named) {
  SmallString<128> Model, Made;
  sys::path::system_temp_directory(/*erasedOnReboot=*/true, Model);
  if (std::error_code Code =
          sys::fs::createUniqueDirectory(Model + "/sysembed", Made))
    return errorCodeToError(Code);
  Scratch = Made.str();
  if (std::error_code Code =
          sys::fs::setPermissions(Scratch, sys::fs::owner_all))
    return errorCodeToError(Code);

  std::string From = Named.str(), Layout = Scratch + "/layout:image";
  if (sys::fs::is_directory(Named) ||
      sys::fs::is_directory(Named.rsplit(':').first))
    From.insert(0, "oci:");
  else if (sys::fs::exists(Named))
    From.insert(0, "docker-archive:");
  else if (!Named.contains(':'))
    return failure("no such file");
  if (Error E = runInstalled({"skopeo", "copy", "--", From, "oci:" + Layout}))
    return E;
  return runInstalled({"umoci", "unpack", "--rootless", "--image", Layout,
                       Scratch + "/bundle"});
}

Expected<Service> Bundle::open(StringRef Named) {
  std::string Directory = Named.str();
  if (!sys::fs::exists(Directory + "/config.json")) {
    if (Error E = unpack(Named))
      return fileError(Named, std::move(E));
    Directory = Scratch + "/bundle";
  }
  Expected<json::Value> Config = readJson(
      Directory + "/config.json", R"({"process": {"args": ["/server"]}})");
  if (!Config)
    return fileError(Named, Config.takeError());
  const json::Object *Keys = Config->getAsObject(),
                     *Process = Keys ? Keys->getObject("process") : nullptr,
                     *Files = Keys ? Keys->getObject("root") : nullptr;
  if (!Process || !Files || !Files->getString("path"))
    return fileError(Named,
                     failure(R"(its config.json lacks "process" or "root")"));
  StringRef Path = *Files->getString("path");
  RootDirectory = (Path.starts_with("/") ? "" : Directory + "/") + Path.str();

  Service Own{sys::path::stem(Named.rtrim('/')).str()};
  Words Variables;
  if (Error E = joinErrors(
          stringsAt(*Process, "args").moveInto(Own.Commands.emplace_back()),
          stringsAt(*Process, "env").moveInto(Variables)))
    return fileError(Named, std::move(E));
  if (Own.Commands[0].empty())
    return fileError(Named, failure("it has no entry point and no command"));
  for (const std::string &Assignment : Variables)
    Own.addVariable(Assignment);
  Own.WorkingDirectory = Process->getString("cwd").value_or("/");
  return Own;
}

} // namespace sysembed
