// SPDX-License-Identifier: MIT
//
// sysembed export --unit and --image.

#include "Alternatives.h"
#include "ContainerProfile.h"
#include "Denial.h"
#include "Export.h"
#include "Family.h"
#include "Output.h"
#include "Service.h"
#include "Summary.h"
#include "Union.h"
#include "sysweir/Errors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {
namespace {

AllowedCalls everything(Arch A) {
  AllowedCalls All{A};
  for (const Syscall &S : allSyscalls(A))
    if (S.Name != "syscall_sequence")
      All.add(S.Number);
  return All;
}

/// For sysembed refresh, which runs in another directory.
std::string markOf(const Arguments &Args, const Root &System, bool IsKnown) {
  json::Array Words;
  auto Add = [&](const std::string &Word) {
    Words.push_back(json::fixUTF8(Word));
  };
  auto Absolute = [&](StringRef Path) {
    return System.inner(System.locate(Path));
  };
  for (const auto &[Id, Values] : Args.Options) {
    if (is_contained({OPT_o, OPT_root, OPT_format, OPT_require_known}, Id))
      continue;
    for (StringRef Value : Values) {
      bool IsPath =
          Id == OPT_dl_file || (Id == OPT_unit && Value.contains('/'));
      Add(spelling(Id).str() + (Value.empty() ? "" : "=") +
          (IsPath ? Absolute(Value) : Value.str()));
    }
    if (Values.empty())
      Add(spelling(Id).str());
  }
  // Or an upgrade could take its filter away.
  if (IsKnown)
    Add(spelling(OPT_require_known).str());
  for (StringRef Operand : Args.Operands)
    Add(Absolute(Operand));
  return formatv("{0}{1}\n", DropInMark, json::Value(std::move(Words)));
}

std::string quoted(StringRef Path) {
  std::string Text = "\"-";
  for (char Byte : Path)
    Text += Byte == '%' ? "%%"
            : isPrint(Byte) && Byte != '"' && Byte != '\\'
                ? std::string(1, Byte)
                : "\\x" + toHex(StringRef(&Byte, 1));
  return Text + '"';
}

/// systemd needs execve itself, so mounts must deny it. They bind mapped code
/// too, and an upgrade may bring another library beside those of today.
std::string limitExec(const Root &System, Names Paths, const SetPolicy &Set) {
  Paths.insert({"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib"});
  for (const auto &[Path, Digest] : Set.Sources) {
    std::optional<std::string> Real = System.resolve(System.outer(Path));
    if (Real && !StringRef(Path).starts_with("/etc/") &&
        (sys::fs::is_directory(*Real) || StringRef(Path).contains(".so")))
      Paths.insert(System.inner(*Real));
  }
  std::string Text = "NoExecPaths=/\n";
  for (const std::string &Path : Paths)
    if (none_of(Paths, [&](const std::string &Above) {
          return StringRef(Path).starts_with(Above + "/");
        }))
      Text += "ExecPaths=" + quoted(Path) + "\n";
  return Text;
}

void sayGain(const Service &Own, const AllowedCalls &Before,
             const AllowedCalls &After, bool LimitsExec, const SetPolicy &Set) {
  Names Kept = powersOf(After), Lost = powersOf(Before);
  if (LimitsExec)
    Kept.erase("exec");
  for (const std::string &Power : Kept)
    Lost.erase(Power);
  auto Listed = [](const Names &Powers) {
    return Powers.empty() ? "none" : join(Powers, " ");
  };
  errs() << printable(Own.Name) << ":\n  syscalls  " << After.Syscalls.size()
         << ", from " << (Own.HasFilter ? "at most " : "")
         << Before.Syscalls.size() << "\n  powers    " << Listed(Kept)
         << "\n  lost      " << Listed(Lost) << '\n';
  for (const std::string &Assumption : Set.Assumed)
    errs() << "  assumed   " << Assumption << '\n';
}

Error gather(Family &All, const Service &Own, Policies &Source,
             const Arguments &Args) {
  for (const char *Name : {"LD_PRELOAD", "LD_LIBRARY_PATH"})
    if (auto Found = Own.Environment.find(Name);
        Found != Own.Environment.end() && !Found->second.empty() &&
        !Args.has(Name == StringRef("LD_PRELOAD") ? OPT_dl_file
                                                  : OPT_library_path))
      return failure("it sets " + Twine(Name) + " to " +
                     printable(Found->second) +
                     ": give that with --dl-file or --library-path");
  if (auto Path = Own.Environment.find("PATH"); Path != Own.Environment.end())
    All.SearchPath = Path->second;
  if (!Own.WorkingDirectory.empty())
    All.WorkingDirectories = {Own.WorkingDirectory};
  All.Environment = Own.Environment;
  Expected<std::vector<SetPolicy>> Given = readOperands(Source, Args);
  if (!Given)
    return Given.takeError();
  if (!Given->empty())
    All.vouch();
  if (Error E = All.start(Own.Commands))
    return E;
  return All.add(*Given);
}

Expected<Answer> confine(const Service &Own, Policies &Source,
                         const Arguments &Args) {
  SetPolicy Asked;
  if (Error E = addDenied(Asked, Args))
    return std::move(E);
  Family All(Source, Asked.deniesExec());
  if (Error E = gather(All, Own, Source, Args))
    return fileError(Own.Name, std::move(E));
  SetPolicy Set = All.united();
  if (Error E = addDenied(Set, Args))
    return std::move(E);
  bool IsKnown = All.open().empty(), IsUnit = Args.has(OPT_unit);
  std::string Reason = printable(Own.Name) +
                       " runs whatever it is asked to, as " +
                       (IsKnown ? "" : All.open().front());
  if (!IsKnown && Args.has(OPT_require_known))
    return failure(Reason);
  AllowedCalls Before = everything(Set.Architecture);
  if (!IsKnown) {
    Set.add(Before);
    Set.Gaps = Set.Assumed = Set.Notes = {};
  }
  if (Error E = requireComplete(Set, Args))
    return std::move(E);
  if (IsKnown && Set.LoadsLibraries)
    addAlternatives(Set, Alternatives::Successors);
  if (!IsUnit) {
    ContainerProfile Default(Before, {}, "errno");
    Default.keepWithinDefault();
    Before = Default.allowed();
    if (!IsKnown && !Args.has(OPT_allow_privileged))
      Set.Syscalls = Before.Syscalls;
  }

  AllowedCalls Calls = Set.lessDenied();
  Expected<std::string> Text =
      render(Set, Calls, Args,
             !IsKnown                                 ? DropIn::OnlyDenials
             : Own.HasFilter && !Args.has(OPT_action) ? DropIn::BesideFilter
                                                      : DropIn::Whole);
  if (!Text)
    return Text.takeError();
  // More paths would widen a unit's own list.
  bool LimitsExec = IsUnit && IsKnown && Asked.deniesExec() && !Own.LimitsExec;
  if (IsUnit)
    Text->insert(0, markOf(Args, Source.system(), IsKnown));
  if (LimitsExec)
    *Text += limitExec(Source.system(), All.files(), Set);
  if (Error E = writeText(Args.value(OPT_o), *Text))
    return std::move(E);

  sayGain(Own, Before, Calls, LimitsExec, Set);
  std::vector<Grant> Denied = cantFail(Set.parseDenied());
  erase_if(Denied,
           [&](const Grant &G) { return LimitsExec && G.Power == "exec"; });
  warnOfUndenied(Calls, Denied, Args.value(OPT_format));
  for (const std::string &Remark : Set.remarks())
    warn(Remark);
  if (!IsKnown)
    warn(Reason + ". So only what you deny is taken from it. If it need start "
                  "nothing, give --deny exec; or name all that it starts");
  return Answer::Done;
}

} // namespace

Expected<Answer> exportService(Arguments Args) {
  bool IsUnit = Args.has(OPT_unit);
  if (Args.has(OPT_image) && (IsUnit || Args.has(OPT_root)))
    return failure("--image goes with neither --unit nor --root");
  Args.Options.try_emplace(OPT_format,
                           std::vector<StringRef>{IsUnit ? "systemd" : "oci"});
  if (StringRef Format = Args.value(OPT_format);
      IsUnit ? Format != "systemd" : Format != "oci" && Format != "kubernetes")
    return failure(IsUnit ? "--unit is for --format systemd"
                          : "--image is for --format oci or kubernetes");
  if (sys::fs::equivalent(Args.value(IsUnit ? OPT_unit : OPT_image),
                          Args.value(OPT_o)))
    return failure("-o names " + printablePath(Args.value(OPT_o)) +
                   ", which the export would replace");

  Bundle Container;
  Service Own;
  if (Error E = IsUnit ? Error::success()
                       : Container.open(Args.value(OPT_image)).moveInto(Own))
    return std::move(E);
  std::unique_ptr<Policies> Source;
  if (Error E = Policies::create(Args, IsUnit ? Args.value(OPT_root)
                                              : Container.root())
                    .moveInto(Source))
    return std::move(E);
  if (IsUnit) {
    if (Error E =
            readUnit(Source->system(), Args.value(OPT_unit)).moveInto(Own))
      return std::move(E);
  } else {
    Args.Options.try_emplace(OPT_name, std::vector<StringRef>{Own.Name});
  }
  return confine(Own, *Source, Args);
}

} // namespace sysembed
