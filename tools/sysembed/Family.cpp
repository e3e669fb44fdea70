// SPDX-License-Identifier: MIT

#include "Family.h"
#include "Union.h"
#include "sysweir/Errors.h"
#include "sysweir/Shells.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

static constexpr StringLiteral UsualPath =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Scripts that start scripts, each with other arguments.
static constexpr unsigned Deepest = 32;

/// Each program that it may mean, as PATH may be in any order.
std::vector<std::string> Family::find(StringRef Name) {
  std::vector<std::string> Inner, Found;
  std::string List = SearchPath + ":" + UsualPath.str();
  if (Name.starts_with("/"))
    Inner = {Name.str()};
  else if (Name.contains('/'))
    for (const std::string &Directory : WorkingDirectories)
      Inner.push_back(Directory + "/" + Name.str());
  else
    for (StringRef Directory : split(List, ':'))
      if (Directory.starts_with("/"))
        Inner.push_back((Directory + "/" + Name).str());
  for (const std::string &Path : Inner) {
    std::optional<std::string> Real = System.resolve(System.outer(Path));
    if (Real && sys::fs::is_regular_file(*Real) &&
        (sys::fs::getPermissions(*Real).get() & sys::fs::all_exe))
      Found.push_back(*Real);
  }
  return Found;
}

Error Family::start(ArrayRef<Words> Commands) {
  if (find(Commands[0][0]).empty())
    return failure("there is no program " + printable(Commands[0][0]));
  for (const Words &Command : Commands)
    if (StringRef(Command[0]).contains('%') && find(Command[0]).empty())
      leaveOpen("it runs " + printable(Command[0]));
    else if (Error E = run(Command, "it"))
      return E;
  return Parts.empty() ? failure("the interpreter of " +
                                 printable(Commands[0][0]) + " is missing")
                       : Error::success();
}

Error Family::run(ArrayRef<std::string> Command, StringRef By) {
  StringRef Name = Command[0];
  // It is among the parts already.
  if (Name.empty() || Name == "/proc/self/exe")
    return Error::success();
  if (Depth > Deepest ||
      (Name.contains('/') && Name[0] != '/' && WorkingDirectories.empty())) {
    leaveOpen(By.str() + " execs " + printable(Name));
    return Error::success();
  }
  SaveAndRestore Deeper(Depth, Depth + 1);
  std::vector<std::string> Paths = find(Name);
  // What is not installed cannot run, and makes the policy stale if it comes.
  if (std::string Inner = (Name[0] == '/' ? "" : "/usr/bin/") + Name.str();
      Paths.empty() && !System.resolve(System.outer(Inner)))
    Sources.emplace(Inner, "");
  for (const std::string &Path : Paths)
    if (Error E = runFile(Path, Command, /*IsInterpreter=*/false))
      return E;
  return Error::success();
}

/// As env, timeout and their like do. Returns whether any names a program.
Expected<bool> Family::runArguments(ArrayRef<std::string> Command) {
  bool HasAny = false;
  for (size_t I = 1; I < Command.size(); ++I) {
    if (Command[I].empty() || find(Command[I]).empty())
      continue;
    HasAny = true;
    Assumed.insert(printable(Command[0]) +
                   " starts only what its arguments name");
    if (Error E = run(Command.drop_front(I), printable(Command[0])))
      return std::move(E);
  }
  return HasAny;
}

Error Family::runFile(const std::string &Path, ArrayRef<std::string> Command,
                      bool IsInterpreter) {
  if (!Seen.emplace(Path, Words(Command.begin(), Command.end())).second)
    return Error::success();
  std::string Inner = System.inner(Path);
  Files.insert(Inner);
  Expected<std::unique_ptr<MemoryBuffer>> File = readRegularFile(Path);
  if (!File)
    return File.takeError();
  if (StringRef Text = (*File)->getBuffer(); !Text.starts_with(ELF::ElfMagic)) {
    Sources.emplace(Inner, System.digest(Path));
    SmallVector<StringRef> Line;
    SplitString(Text.starts_with("#!") ? Text.drop_front(2).split('\n').first
                                       : "/bin/sh",
                Line);
    Words Longer(Line.begin(), Line.end());
    Longer.push_back(Inner);
    append_range(Longer, Command.drop_front());
    for (const std::string &Interpreter : find(Longer[0]))
      if (Error E = runFile(Interpreter, Longer, /*IsInterpreter=*/true))
        return E;
    return Error::success();
  }

  auto [Member, IsNew] = Members.try_emplace(Path);
  if (IsNew) {
    Expected<SetPolicy> Own = Source.toStart(
        Path,
        Parts.empty() ? std::nullopt : std::optional(Parts[0].Architecture));
    if (!Own)
      return Own.takeError();
    Sources.emplace(Inner, System.digest(Path));
    Member->second = &Parts.emplace_back(std::move(*Own));
  }
  const SetPolicy &Own = *Member->second;
  if (isShell(Command[0]))
    return runShell(Command);
  // In a #! line env comes before the interpreter.
  if (IsInterpreter && sys::path::filename(Command[0]) == "env")
    return run(Command.drop_front().drop_while(
                   [](StringRef Word) { return Word.starts_with("-"); }),
               "env");
  Expected<bool> IsAnswered =
      !IsInterpreter && !Own.OpenExecs.empty() ? runArguments(Command) : false;
  if (!IsAnswered)
    return IsAnswered.takeError();
  if (!*IsAnswered && !DeniesExec && !Own.OpenExecs.empty())
    leaveOpen(describeOpenExec(Own.OpenExecs[0]));
  return IsNew ? addChildren(Own) : Error::success();
}

Error Family::addChildren(const SetPolicy &Parent) {
  if (DeniesExec)
    return Error::success();
  std::string Name = printable(sys::path::filename(Parent.Program));
  for (const std::string &Command : Parent.Commands)
    if (Error E = run({"/bin/sh", "-c", Command}, Name))
      return E;
  for (const std::string &Child : Parent.Execs) {
    Words Command = {Child};
    // The parent says so itself if it gives its shell anything else.
    if (isShell(Child) &&
        (!Parent.Commands.empty() || !Parent.OpenExecs.empty()))
      Command.insert(Command.end(), {"-c", ""});
    if (Error E = run(Command, Name))
      return E;
  }
  return Error::success();
}

Error Family::add(ArrayRef<SetPolicy> Given) {
  // A set that does not say whose it is may be anybody's.
  bool HasUnnamed =
      any_of(Given, [](const SetPolicy &P) { return P.Program.empty(); });
  IsVouchedFor |=
      Given.size() > 1 && (HasUnnamed || any_of(Given, [&](const SetPolicy &P) {
                             return P.Program != Given[0].Program;
                           }));
  for (const SetPolicy &Part : Given)
    if (Parts.push_back(Part); !Part.Program.empty())
      if (auto Real = System.resolve(System.locate(Part.Program)))
        Members.emplace(*Real, &Parts.back());
  for (const SetPolicy &Part : Given) {
    if (Error E =
            HasUnnamed && IsVouchedFor ? Error::success() : addChildren(Part))
      return E;
    for (const std::string &Where : Part.OpenExecs)
      if (!DeniesExec)
        leaveOpen(describeOpenExec(Where));
  }
  return Error::success();
}

SetPolicy Family::united() const {
  SetPolicy Union = unite(std::vector<SetPolicy>(Parts.begin(), Parts.end()));
  Union.Sources.insert(Sources.begin(), Sources.end());
  append_range(Union.Assumed, Assumed);
  for (const std::string &Why : Vouched)
    Union.Notes.push_back(Why + ": it must be among those given");
  return Union;
}

Expected<SetPolicy> uniteWithChildren(Policies &Source,
                                      ArrayRef<SetPolicy> Given) {
  Family All(Source, Given[0].deniesExec());
  if (Error E = All.add(Given))
    return std::move(E);
  SetPolicy Union = All.united();
  for (const std::string &Why : All.open())
    Union.Gaps.push_back(Why + ", which will inherit the set");
  return Union;
}

} // namespace sysembed
