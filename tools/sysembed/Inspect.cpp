// SPDX-License-Identifier: MIT
//
// sysembed inspect. It reads the policy alone, so it says the same of a
// stripped file, but for the names of functions.

#include "Commands.h"
#include "Input.h"
#include "Summary.h"
#include "sysweir/Errors.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static constexpr int JsonVersion = 1;

static std::vector<std::string> layerNames(uint32_t Layers) {
  std::vector<std::string> Result;
  for (const Layer &L : AllLayers)
    if (Layers & L.Bit)
      Result.push_back(L.Name.str());
  return Result;
}

static std::vector<std::string> warningsAbout(Input &File, const Summary &S) {
  std::vector<std::string> Warnings;
  for (uint64_t Site : S.OpenSites) {
    std::string Function = File.functionAt(Site);
    Warnings.push_back(
        "the site " + hex(Site) + (Function.empty() ? "" : " in " + Function) +
        " takes its number at run time, so it may make any system call");
  }
  if (S.Syscalls.count("execve") || S.Syscalls.count("execveat"))
    Warnings.emplace_back("it can exec, and origin and flow end there: the "
                          "next program has its own policy or none");
  if (S.Syscalls.count("io_uring_setup"))
    Warnings.emplace_back(
        "it can set up io_uring, which does I/O without system calls");
  return Warnings;
}

static void printJson(const Policy &P, const Summary &S,
                      ArrayRef<std::string> Warnings, StringRef BuildId) {
  json::OStream Json(outs(), 2);
  auto List = [&](StringRef Key, const auto &Items) {
    Json.attribute(Key, json::Array(Items));
  };
  Json.object([&] {
    Json.attribute("version", JsonVersion);
    Json.attribute("arch", archName(P.Architecture));
    Json.attribute("build_id", BuildId);
    List("layers", layerNames(P.Layers));
    if (!P.Layers)
      return;
    List("log_layers", layerNames(P.LogLayers));
    List("syscalls", S.Syscalls);
    Json.attribute("complete", S.OpenSites.empty());
    List("warnings", Warnings);
    Json.attribute("sites", S.Sites);
    Json.attribute("states", P.States.size());
    if (!P.hasFlow())
      return;
    List("start", namesIn(P, P.Start));
    List("handler_start", namesIn(P, P.Handler));
    Json.attributeObject("transitions", [&] {
      for (const auto &[From, Next] : S.Transitions)
        List(From, Next);
    });
    Json.attributeBegin("mean_next");
    Json.rawValue(formatv("{0:f2}", S.MeanNext).str());
    Json.attributeEnd();
  });
  outs() << '\n';
}

static void printDot(const Policy &P, const Summary &S) {
  auto Edges = [](StringRef From, const Names &Next) {
    for (const std::string &To : Next)
      outs() << "  \"" << From << "\" -> \"" << To << "\";\n";
  };
  outs() << "digraph policy {\n  node [shape=box];\n";
  for (const std::string &Name : S.Syscalls)
    outs() << "  \"" << Name << "\";\n";
  Edges("(start)", namesIn(P, P.Start));
  Edges("(signal)", namesIn(P, P.Handler));
  for (const auto &[From, Next] : S.Transitions)
    Edges(From, Next);
  outs() << "}\n";
}

static void printText(StringRef Path, const Policy &P, const Summary &S,
                      ArrayRef<std::string> Warnings) {
  constexpr size_t NamesShown = 24;
  outs() << Path << ": " << archName(P.Architecture);
  if (!P.Layers) {
    outs() << ", no policy\n";
    return;
  }
  outs() << ", layers " << join(layerNames(P.Layers), " and ");
  if (P.LogLayers)
    outs() << " (" << join(layerNames(P.LogLayers), " and ") << " only logged)";
  outs() << "\n  syscalls  " << S.Syscalls.size() << " of "
         << allSyscalls(P.Architecture).size();
  if (S.Syscalls.size() <= NamesShown)
    outs() << ": " << join(S.Syscalls, " ");
  else
    outs() << " (--json lists them)";
  outs() << "\n  origin    " << S.Sites << " instructions may make them\n";
  if (P.hasFlow())
    outs() << "  flow      " << P.States.size() << " states; on average "
           << format("%.1f", S.MeanNext) << " syscalls may come next\n";
  for (const std::string &Warning : Warnings)
    outs() << "  warning   " << Warning << '\n';
}

Expected<Answer> inspect(const Arguments &Args) {
  bool AsJson = is_contained(Args.Flags, "--json"),
       AsDot = is_contained(Args.Flags, "--dot");
  if (AsJson && AsDot)
    return failure("give --json or --dot, not both");
  Expected<std::unique_ptr<Input>> File = Input::open(Args.Operands[0]);
  if (!File)
    return File.takeError();
  Expected<Policy> P = (*File)->policy();
  if (!P)
    return P.takeError();

  Summary S(*P);
  if (AsDot)
    printDot(*P, S);
  else if (AsJson)
    printJson(*P, S, warningsAbout(**File, S), (*File)->image().buildId());
  else
    printText(Args.Operands[0], *P, S, warningsAbout(**File, S));
  return Answer::Done;
}

} // namespace sysembed
