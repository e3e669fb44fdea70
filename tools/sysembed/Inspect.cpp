// SPDX-License-Identifier: MIT
//
// sysembed inspect. It reads the policies alone, so it says the same of a
// stripped file, but for the names of functions.

#include "Commands.h"
#include "Policies.h"
#include "RulesJson.h"
#include "Summary.h"
#include "sysweir/Errors.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {
namespace {

StringRef typeName(const Filter &F) {
  return std::holds_alternative<Xfilter>(F.Rules) ? "xfilter" : "seccomp";
}

std::string inWords(ArrayRef<std::string> Items) {
  return join(Items.drop_back(), ", ") + (Items.size() > 1 ? " and " : "") +
         Items.back();
}

void printPowers(const AllowedCalls &Calls, const Names &Denied) {
  Names Powers = powersOf(Calls);
  outs() << "  powers    " << (Powers.empty() ? "none" : join(Powers, " "))
         << '\n';
  if (std::optional<Names> Families = socketFamilies(Calls);
      !Families || !Families->empty())
    outs() << "  sockets   " << (Families ? abridged(*Families) : "any family")
           << '\n';
  if (!Denied.empty())
    outs() << "  denied    " << abridged(Denied) << '\n';
}

class Report {
public:
  Report(Input &File, const Confinement &Carried, const Root &System);
  void printJson() const;
  void printDot() const;
  void printText(StringRef Path) const;
  bool passesCheck() const {
    return !Layers.empty() && Complete && IsStale != true;
  }

private:
  std::string OwnPath, BuildId;
  const Policy &P;
  const std::optional<CfiPolicy> &Cfi;
  /// Where a system call may come without a first link.
  std::vector<std::string> UnlinkedSites;
  ArrayRef<Filter> Filters;
  Summary S;
  SetSummary Set;
  std::vector<std::string> Layers, LogLayers, Warnings;
  std::vector<DroppedLayer> Dropped;
  std::vector<std::string> Waived, Assumed;
  /// What every layer allows.
  AllowedCalls Allowed;
  Names Syscalls, Denied;
  bool Complete, IsInjected;
  /// None if the file does not say what its policy was made from.
  std::optional<bool> IsStale;
};

Report::Report(Input &File, const Confinement &Carried, const Root &System)
    : OwnPath(System.inner(File.path())), BuildId(File.image().buildId()),
      P(Carried.Sites), Cfi(Carried.Cfi), Filters(Carried.Filters), S(P),
      Set(P.Architecture, Filters),
      Layers(layerNames(!Filters.empty(), Carried.layers())),
      LogLayers(layerNames(Set.onlyLogs(), Carried.logLayers())),
      Warnings(Carried.Notes.Gaps), Dropped(File.image().dropped()),
      Waived(Carried.Notes.Waived), Assumed(Carried.Notes.Assumed),
      Allowed(Carried.allowed(File.image())), Syscalls(namesIn(Allowed)),
      Denied(Carried.Notes.Denied),
      Complete(S.OpenSites.empty() && Carried.Notes.Gaps.empty()),
      IsInjected(Carried.IsInjected) {
  Names Lacking;
  for (const std::string &Name : S.Syscalls)
    if (!Filters.empty() && !Set.Syscalls.count(Name))
      Lacking.insert(Name);
  for (AllowedCalls &Phase : S.Phases) {
    P.limitMappings(Phase);
    Carried.narrow(Phase);
  }

  append_range(Warnings, Carried.Notes.remarks());
  for (const Policy::State &Site : S.OpenSites)
    if (std::string Text = describeOpenSite(File, P, Site);
        !is_contained(Warnings, Text))
      Warnings.push_back(Text);
  for (const sfp_site &Site : Cfi ? ArrayRef(Cfi->Sites) : std::nullopt) {
    if (!(Site.flags & SFP_SITE_UNLINKED))
      continue;
    std::string Function = File.functionAt(Site.address);
    UnlinkedSites.push_back(Function.empty() ? hex(Site.address)
                                             : printable(Function));
  }
  if (!Lacking.empty())
    Warnings.push_back("its filter lacks calls that its code can make: " +
                       abridged(Lacking));
  append_range(Warnings,
               hazardsOf(Syscalls, !Filters.empty() && !IsInjected, P.Layers));
  if (File.image().hasWritableCode())
    Warnings.emplace_back("its stack or its data is executable, so it can "
                          "make code without a system call");
  if (P.CallsDlopen)
    Warnings.emplace_back("it can call dlopen, which always fails in a static "
                          "program: link it with -dynamic");
  if (!Carried.Notes.Sources.empty() || !P.Modules.empty())
    IsStale = false;
  for (const std::string &Staleness : {describeStaleness(System, Carried.Notes),
                                       describeStaleness(System, P)}) {
    if (Staleness.empty())
      continue;
    IsStale = true;
    Warnings.push_back(Staleness);
  }
}

void Report::printJson() const {
  json::OStream Json(outs(), 2);
  auto List = [&](StringRef Key, const auto &Items) {
    Json.attribute(Key, json::Array(Items));
  };
  Json.object([&] {
    Json.attribute("version", PolicyFileVersion);
    Json.attribute("arch", archName(P.Architecture));
    Json.attribute("build_id", BuildId);
    List("layers", Layers);
    if (!Denied.empty())
      List("denied", Denied);
    if (Layers.empty())
      return;
    List("log_layers", LogLayers);
    writePowers(Json, Allowed);
    List("syscalls", Syscalls);
    writeArguments(Json, Allowed);
    Json.attribute("complete", Complete);
    List("warnings", Warnings);
    Json.attributeArray("dropped", [&] {
      for (const DroppedLayer &Lost : Dropped)
        Json.value(
            json::Object{{"layer", Lost.Layer}, {"reason", Lost.Reason}});
    });
    if (!Waived.empty())
      List("waived", Waived);
    if (!Assumed.empty())
      List("assumed", Assumed);
    if (IsStale)
      Json.attribute("stale", *IsStale);
    if (IsInjected)
      Json.attribute("injected", true);
    if (!Filters.empty())
      Json.attributeArray("filters", [&] {
        for (const Filter &F : Filters)
          Json.object([&] {
            SetSummary Own(P.Architecture, F);
            Json.attribute("type", typeName(F));
            List("actions", Own.Actions);
            Json.attribute("spec_allow", F.SpecAllow);
            List("syscalls", Own.Syscalls);
            List("conditional", Own.Conditional);
          });
      });
    if (!P.Layers)
      return;
    if (!P.Modules.empty())
      Json.attributeArray("modules", [&] {
        for (const Policy::Module &M : P.Modules)
          Json.value(json::Object{
              {"path", printable(M.Path.empty() ? OwnPath : M.Path)},
              {"build_id", printable(M.BuildId)}});
      });
    Json.attribute("sites", S.Sites);
    Json.attribute("states", P.States.size());
    Json.attributeObject("scalars", [&] {
      Json.attribute("all", S.Scalars);
      Json.attribute("constrained", S.ConstrainedScalars);
    });
    if (!P.hasFlow())
      return;
    Json.attribute("splits", P.Splits.size());
    Json.attributeArray("phases", [&] {
      for (const AllowedCalls &Phase : S.Phases)
        Json.object([&] {
          writePowers(Json, Phase);
          List("syscalls", namesIn(Phase));
        });
    });
    List("start", namesIn(P, P.Start));
    List("handler_start", namesIn(P, P.Handler));
    Json.attributeObject("transitions", [&] {
      for (const auto &[From, Next] : S.Transitions)
        List(From, Next);
    });
    Json.attributeBegin("mean_next");
    Json.rawValue(formatv("{0:f2}", S.MeanNext).str());
    Json.attributeEnd();
    if (!Cfi)
      return;
    Json.attributeObject("cfi", [&] {
      Json.attribute("states", Cfi->States.size());
      Json.attribute("patches", Cfi->Patches.size() + Cfi->Links.size());
      List("unlinked_sites", UnlinkedSites);
      Json.attributeArray("classes", [&] {
        for (const sfp_class &Class : Cfi->Classes)
          Json.value(
              json::Object{{"targets", Class.targets}, {"calls", Class.calls}});
      });
    });
  });
  outs() << '\n';
}

void Report::printDot() const {
  auto Edges = [](StringRef From, const Names &Next) {
    for (const std::string &To : Next)
      outs() << "  \"" << From << "\" -> \"" << To << "\";\n";
  };
  outs() << "digraph policy {\n  node [shape=box];\n";
  for (const std::string &Name : P.Layers ? S.Syscalls : Syscalls)
    outs() << "  \"" << Name << "\";\n";
  Edges("(start)", namesIn(P, P.Start));
  Edges("(signal)", namesIn(P, P.Handler));
  for (const auto &[From, Next] : S.Transitions)
    Edges(From, Next);
  outs() << "}\n";
}

void Report::printText(StringRef Path) const {
  constexpr size_t NamesShown = 24;
  outs() << printablePath(Path) << ": " << archName(P.Architecture);
  if (Layers.empty()) {
    outs() << ", no policy\n";
    if (!Denied.empty())
      outs() << "  denied    " << join(Denied, " ") << '\n';
    return;
  }
  outs() << (Layers.size() == 1 ? ", layer " : ", layers ") << inWords(Layers);
  if (!LogLayers.empty())
    outs() << " (" << inWords(LogLayers) << " only logged)";
  outs() << '\n';
  printPowers(Allowed, Denied);
  outs() << "  syscalls  " << Syscalls.size() << " of "
         << allSyscalls(P.Architecture).size();
  if (Syscalls.size() > NamesShown)
    outs() << " (--json lists them)";
  else if (!Syscalls.empty())
    outs() << ": " << join(Syscalls, " ");
  outs() << '\n';
  for (const Filter &F : Filters) {
    SetSummary Own(P.Architecture, F);
    outs() << "  set       " << (IsInjected ? "injected " : "") << typeName(F)
           << " allows " << Own.Syscalls.size();
    if (!Own.Conditional.empty())
      outs() << " (by argument: " << abridged(Own.Conditional) << ')';
    if (!Own.Actions.empty())
      outs() << "; otherwise " << join(Own.Actions, " or ");
    outs() << (F.SpecAllow ? "; no store-bypass mitigation\n" : "\n");
  }
  if (P.Layers)
    outs() << "  origin    " << S.Sites << " instructions may make them, "
           << Allowed.Arguments.size() << " only with certain arguments\n";
  if (!P.Modules.empty()) {
    Names Libraries;
    for (const Policy::Module &M : drop_begin(P.Modules))
      Libraries.insert(printable(sys::path::filename(M.Path)));
    outs() << "  libraries " << abridged(Libraries) << '\n';
  }
  if (P.hasFlow())
    outs() << "  flow      " << P.States.size() << " states; on average "
           << format("%.1f", S.MeanNext) << " syscalls may come next\n";
  for (size_t Number = 1; Number < S.Phases.size(); ++Number) {
    const AllowedCalls &Phase = S.Phases[Number];
    Names Powers = powersOf(Phase);
    outs() << formatv("  phase {0,-4}{1} syscalls; powers: {2}\n", Number,
                      Phase.Syscalls.size(),
                      Powers.empty() ? "none" : join(Powers, " "));
  }
  if (Cfi)
    outs() << "  cfi       " << Cfi->States.size() << " states; "
           << Cfi->Classes.size()
           << " classes of call targets, the largest with "
           << (Cfi->Classes.empty() ? 0 : Cfi->Classes[0].targets) << '\n';
  if (!UnlinkedSites.empty())
    outs() << "  unlinked  the number is not always a constant in "
           << join(UnlinkedSites, " ") << '\n';
  for (const DroppedLayer &Lost : Dropped)
    outs() << "  dropped   " << Lost.Layer << ", because " << Lost.Reason
           << '\n';
  for (const std::string &Assumption : Assumed)
    outs() << "  assumed   " << Assumption << '\n';
  for (const std::string &Warning : Warnings)
    outs() << "  warning   " << Warning << '\n';
}

Answer verdict(const Arguments &Args, bool Passes) {
  return Passes || !Args.has(OPT_check) ? Answer::Done : Answer::Negative;
}

Expected<Answer> inspectPolicy(const Root &System, const Arguments &Args) {
  if (Args.has(OPT_dot))
    return failure("a policy file has no state machine to draw");
  Expected<SetPolicy> Set = readPolicyFile(Args.Operands[0], std::nullopt);
  if (!Set)
    return Set.takeError();
  std::string Staleness = describeStaleness(System, *Set);
  if (!Staleness.empty())
    Set->Notes.push_back(Staleness);
  Answer Result = verdict(Args, Staleness.empty() && Set->Gaps.empty());
  if (Args.has(OPT_json)) {
    outs() << encodePolicyFile(*Set, /*IsStale=*/!Staleness.empty());
    return Result;
  }
  outs() << printablePath(Args.Operands[0]) << ": "
         << archName(Set->Architecture) << ", "
         << (Set->Gaps.empty() ? "a complete" : "an incomplete") << " policy"
         << (Set->Program.empty() ? "" : " of " + printable(Set->Program))
         << '\n';
  printPowers(Set->lessDenied(), Set->Denied);
  outs() << "  syscalls  " << Set->Syscalls.size() << " of "
         << allSyscalls(Set->Architecture).size() << ": "
         << abridged(Set->names()) << '\n';
  for (const std::string &Assumption : Set->Assumed)
    outs() << "  assumed   " << Assumption << '\n';
  for (const std::string &Warning : Set->warnings())
    outs() << "  warning   " << Warning << '\n';
  return Result;
}

} // namespace

Expected<Answer> inspect(const Arguments &Args) {
  if (Args.has(OPT_json) && Args.has(OPT_dot))
    return failure("give --json or --dot, not both");
  Expected<Root> System = openRoot(Args.value(OPT_root));
  if (!System)
    return System.takeError();
  if (isPolicyFile(Args.Operands[0]))
    return inspectPolicy(*System, Args);
  std::unique_ptr<Input> File;
  Confinement Carried;
  if (Error E = openProgram(*System, Args.Operands[0]).moveInto(File))
    return std::move(E);
  if (Error E = File->confinement().moveInto(Carried))
    return std::move(E);

  Report R(*File, Carried, *System);
  if (Args.has(OPT_dot))
    R.printDot();
  else if (Args.has(OPT_json))
    R.printJson();
  else
    R.printText(Args.Operands[0]);
  return verdict(Args, R.passesCheck());
}

} // namespace sysembed
