// SPDX-License-Identifier: MIT
//
// sysembed extract.

#include "Batch.h"
#include "Output.h"
#include "Policies.h"
#include "Survey.h"
#include "sysweir/Errors.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include <chrono>

using namespace llvm;
using namespace sysweir;

namespace sysembed {

/// A damaged one counts, so that it is reported.
static bool looksLikeProgram(const std::string &Path) {
  file_magic Kind = file_magic::unknown;
  if (identify_magic(Path, Kind)) {
    ErrorOr<sys::fs::perms> Rights = sys::fs::getPermissions(Path);
    return Rights && (*Rights & sys::fs::all_exe);
  }
  if (Kind != file_magic::elf_executable &&
      Kind != file_magic::elf_shared_object)
    return false;
  auto File = expectedToStdOptional(Input::open(Path));
  return !File || (!(*File)->image().isLibrary() &&
                   !(*File)->image().code((*File)->image().entry()).empty());
}

/// Links are left out: what they lead to has a name of its own.
static void findPrograms(const std::string &Directory, Names &Programs,
                         Survey &Summary) {
  std::error_code Code;
  for (sys::fs::directory_iterator It(Directory, Code,
                                      /*follow_symlinks=*/false);
       !Code && It != sys::fs::directory_iterator(); It.increment(Code)) {
    sys::fs::file_type Type =
        sys::fs::get_file_type(It->path(), /*Follow=*/false);
    if (Type == sys::fs::file_type::directory_file)
      findPrograms(It->path(), Programs, Summary);
    else if (Type == sys::fs::file_type::regular_file &&
             looksLikeProgram(It->path()))
      Programs.insert(It->path());
    else
      Summary.addOtherFile();
  }
  if (Code)
    Summary.addFailure(printable(Directory) + ": " + Code.message());
}

namespace {

/// One line on a terminal; otherwise a line now and then.
class Progress {
public:
  explicit Progress(size_t Total) : Total(Total) {}

  void advance() {
    constexpr auto Pause = std::chrono::seconds(5);
    auto Now = std::chrono::steady_clock::now();
    bool IsLast = ++Done == Total, IsLive = errs().is_displayed();
    if (!IsLive && !IsLast && Now - Shown < Pause)
      return;
    Shown = Now;
    errs() << "sysembed: " << Done << " of " << Total << " programs"
           << (IsLive && !IsLast ? '\r' : '\n');
  }

private:
  size_t Total, Done = 0;
  std::chrono::steady_clock::time_point Shown =
      std::chrono::steady_clock::now();
};

} // namespace

static Error keep(const SetPolicy &Set, StringRef Directory) {
  if (Directory.empty())
    return Error::success();
  SmallString<256> Inner = StringRef(Set.Program), Path = Directory;
  sys::path::remove_dots(Inner, /*remove_dot_dot=*/true);
  sys::path::append(Path, Inner + ".json");
  if (std::error_code Code =
          sys::fs::create_directories(sys::path::parent_path(Path)))
    return fileError(Path, Code);
  return writeText(Path, encodePolicyFile(Set));
}

static Expected<Answer> extractMany(Policies &Source, unsigned Jobs,
                                    const Arguments &Args) {
  StringRef Directory = Args.value(OPT_o);
  if (std::error_code Code = Directory.empty()
                                 ? std::error_code()
                                 : sys::fs::create_directories(Directory))
    return fileError(Directory, Code);
  if (!Directory.empty() && !sys::fs::is_directory(Directory))
    return fileError(Directory,
                     failure("not a directory, which many policies need"));

  Survey Summary;
  Names Programs;
  for (StringRef Named : Args.Operands) {
    std::optional<std::string> Real =
        Source.system().resolve(Source.system().locate(Named));
    if (Real && sys::fs::is_directory(*Real))
      findPrograms(*Real, Programs, Summary);
    else
      Programs.insert(Named.str());
  }

  Progress Shown(Programs.size());
  auto Work = [&](StringRef Path) -> json::Value {
    Extraction Details = {};
    Expected<SetPolicy> Set = Source.derive(Path, &Details);
    Error Failure = Set ? keep(*Set, Directory) : Set.takeError();
    if (!Failure)
      return Survey::entryFor(*Set, Details);
    std::string Text = toString(std::move(Failure));
    return all_of(Text, isPrint) ? Text : printable(Text);
  };
  auto Done = [&](const json::Value &Result) {
    if (const json::Object *Entry = Result.getAsObject())
      Summary.add(*Entry);
    else
      Summary.addFailure(*Result.getAsString());
    Shown.advance();
  };
  auto Died = [&](StringRef Path, StringRef Why) {
    Done("'" + printable(Path) + "': " + Why.str());
  };
  if (Error E =
          Batch{Jobs, Work, Done, Died}.run({Programs.begin(), Programs.end()}))
    return std::move(E);

  if (Args.has(OPT_json))
    Summary.printJson(outs());
  else
    Summary.printText(outs());
  return Summary.hasFailures() ? Answer::Negative : Answer::Done;
}

/// Each front end prints the functions that it has lifted.
static Expected<Answer> dump(Policies &Source, StringRef Named) {
  std::unique_ptr<Input> File;
  Policy Carried;
  if (Error E = Source.open(Named).moveInto(File))
    return std::move(E);
  if (Error E = File->policy().moveInto(Carried))
    return std::move(E);
  if (!File->image().isLinkedAlone()) {
    if (Error E = Source.derive(Named, *File).takeError())
      return std::move(E);
    return Answer::Done;
  }
  Expected<Analysis> Linked = File->analyze(Carried);
  if (!Linked)
    return Linked.takeError();
  Linked->dump(outs());
  return Answer::Done;
}

Expected<Answer> extract(const Arguments &Args) {
  unsigned Jobs = 0;
  if (Args.has(OPT_jobs) &&
      (Args.value(OPT_jobs).getAsInteger(10, Jobs) || !Jobs))
    return failure("--jobs must be a number, 1 or more");
  std::unique_ptr<Policies> Source;
  if (Error E = Policies::create(Args).moveInto(Source))
    return std::move(E);
  std::string Path = Source->locate(Args.Operands[0]);
  bool IsMany = Args.Operands.size() > 1 || sys::fs::is_directory(Path);
  if (Args.has(OPT_dump) && (IsMany || Args.has(OPT_o)))
    return failure("--dump prints one program's code, and makes no policy");
  if (Args.has(OPT_dump))
    return dump(*Source, Args.Operands[0]);
  if (IsMany)
    return extractMany(*Source, Jobs, Args);
  if (sys::fs::equivalent(Path, Args.value(OPT_o)))
    return failure(
        "-o names the program itself, which the policy would replace");

  Expected<SetPolicy> Set = Source->derive(Args.Operands[0]);
  if (!Set)
    return Set.takeError();
  if (Error E = writeText(Args.value(OPT_o), encodePolicyFile(*Set)))
    return std::move(E);
  for (const std::string &Warning : Set->warnings())
    warn(Warning);
  return Answer::Done;
}

} // namespace sysembed
