// SPDX-License-Identifier: MIT
//
// sysembed refresh. Each drop-in has the words that made it on its first line.

#include "Json.h"
#include "Policies.h"
#include "SystemdDropIn.h"
#include "Watchdog.h"
#include "sysweir/Errors.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static Error exportAgain(const Root &System, const std::string &Path,
                         StringRef Line) {
  Expected<json::Value> Value = parseJson(Line, R"(["--unit=nginx"])");
  if (!Value)
    return Value.takeError();
  auto Saved =
      stringsAt(json::Object{{"its first line", *Value}}, "its first line");
  if (!Saved)
    return Saved.takeError();
  Saved->insert(Saved->begin(), {"-o", Path, "--root", System.outer("/")});
  std::vector<const char *> Words;
  for (const std::string &Word : *Saved)
    Words.push_back(Word.c_str());
  Expected<Arguments> Args = parseArguments(ForExport, Words);
  if (!Args)
    return Args.takeError();
  Watched Work(Path);
  return exportPolicy(*Args).takeError();
}

Expected<Answer> refresh(const Arguments &Args) {
  Expected<Root> System = openRoot(Args.value(OPT_root));
  if (!System)
    return System.takeError();
  Answer Result = Answer::Done;
  for (const std::string &Path :
       System->match(System->outer("/etc/systemd/system/*.d/*.conf"))) {
    std::string Text = System->text(Path);
    StringRef Line = StringRef(Text).split('\n').first;
    if (!Line.consume_front(DropInMark))
      continue;
    if (Error E = exportAgain(*System, *System->resolve(Path), Line)) {
      warn(printablePath(Path) + " stays as it was: " + toString(std::move(E)));
      Result = Answer::Negative;
    }
  }
  return Result;
}

} // namespace sysembed
