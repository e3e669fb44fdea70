// SPDX-License-Identifier: MIT
//
// Reads a unit as systemd.unit(5), systemd.syntax(7) and systemd.service(5)
// say.

#include "Service.h"
#include "SystemdDropIn.h"
#include "sysweir/Errors.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {
namespace {

/// The first has the last word.
constexpr StringLiteral UnitPath[] = {
    "/etc/systemd/system.control", "/run/systemd/system.control",
    "/run/systemd/transient",      "/run/systemd/generator.early",
    "/etc/systemd/system",         "/run/systemd/system",
    "/run/systemd/generator",      "/usr/local/lib/systemd/system",
    "/lib/systemd/system",         "/usr/lib/systemd/system",
    "/run/systemd/generator.late"};
constexpr StringLiteral Suffix = ".service";

/// By key, the values since the last empty one.
using Settings = std::map<std::string, std::vector<std::string>>;

void readSettings(StringRef Text, Settings &Into) {
  Text.consume_front("\xef\xbb\xbf");
  bool IsService = false;
  std::string Whole;
  auto Finish = [&] {
    std::string Line = std::exchange(Whole, "");
    auto [Key, Value] = StringRef(Line).split('=');
    if (Line[0] == '[')
      IsService = Line == "[Service]";
    else if (IsService && Value.trim().empty())
      Into.erase(Key.trim().str());
    else if (IsService)
      Into[Key.trim().str()].push_back(Value.trim().str());
  };
  for (StringRef Line : split(Text, '\n')) {
    if (Line = Line.trim(); Line.starts_with("#") || Line.starts_with(";"))
      continue;
    bool GoesOn = Line.consume_back("\\");
    Whole += Line.str() + (GoesOn ? " " : "");
    if (!GoesOn)
      Finish();
  }
  Finish();
}

/// A bare ";" becomes a word of one null byte.
Words splitWords(StringRef Line) {
  Words All;
  while (!(Line = Line.ltrim()).empty()) {
    std::string &Word = All.emplace_back();
    if (Line.take_until(isSpace) == ";") {
      Word = std::string(1, '\0');
      Line = Line.drop_front();
    }
    for (char Quote = 0; !Line.empty() && (Quote || !isSpace(Line[0]));
         Line = Line.drop_front()) {
      if (Line[0] == '\\' && Line.size() > 1) {
        Line = Line.drop_front();
        Word += Line[0] == 'n' ? '\n' : Line[0] == 's' ? ' ' : Line[0];
      } else if (Quote ? Line[0] == Quote : Line[0] == '"' || Line[0] == '\'') {
        Quote = Quote ? '\0' : Line[0];
      } else {
        Word += Line[0];
      }
    }
  }
  return All;
}

/// Those that it does not know stay.
std::string withSpecifiers(StringRef Text, StringRef Unit) {
  StringRef Stem = Unit.drop_back(Suffix.size());
  auto [Prefix, Instance] = Stem.split('@');
  std::string Unescaped = Instance.str(), Result;
  std::replace(Unescaped.begin(), Unescaped.end(), '-', '/');
  const std::map<char, StringRef> Meanings = {
      {'%', "%"},    {'n', Unit},     {'N', Stem},
      {'p', Prefix}, {'i', Instance}, {'I', Unescaped},
      {'t', "/run"}, {'E', "/etc"},   {'S', "/var/lib"}};
  for (; !Text.empty(); Text = Text.drop_front()) {
    bool IsKnown = Text.size() > 1 && Text[0] == '%' && Meanings.count(Text[1]);
    Text = Text.drop_front(IsKnown);
    Result += IsKnown ? Meanings.at(Text[0]) : Text.take_front();
  }
  return Result;
}

std::string templateOf(StringRef Unit) {
  return Unit.contains('@') ? (Unit.split('@').first + "@" + Suffix).str()
                            : Unit.str();
}

/// The most specific first.
std::vector<std::string> dropInsOf(const Root &System, Words Names,
                                   StringRef Beside) {
  for (const std::string &Name : Words(Names)) {
    Names.push_back(templateOf(Name));
    for (StringRef Rest = StringRef(Name).split('@').first; Rest.contains('-');)
      Names.push_back(((Rest = Rest.rsplit('-').first) + "-" + Suffix).str());
  }
  Names.push_back(Suffix.drop_front().str());
  Words Directories = {Beside.str()};
  for (StringRef Directory : UnitPath)
    Directories.push_back(System.outer(Directory));
  std::map<std::string, std::string> ByName;
  for (const std::string &Directory : drop_begin(Directories, Beside.empty()))
    for (const std::string &Name : Names)
      for (const std::string &Path :
           System.list((Twine(Directory) + "/" + Name + ".d").str()))
        if (StringRef(Path).ends_with(".conf"))
          ByName.emplace(sys::path::filename(Path), Path);
  auto Paths = make_second_range(ByName);
  return {Paths.begin(), Paths.end()};
}

void addCommands(StringRef Line, Service &Own) {
  std::vector<Words> Commands(1);
  for (std::string &Word : splitWords(Line))
    if (Word == std::string(1, '\0'))
      Commands.emplace_back();
    else
      Commands.back().push_back(std::move(Word));
  for (const Words &Written : Commands) {
    if (Written.empty())
      continue;
    StringRef Program = StringRef(Written[0]).ltrim("@-:+!"),
              Prefixes = StringRef(Written[0]).drop_back(Program.size());
    Words Command = {Program.str()};
    for (StringRef Word :
         drop_begin(Written, std::min<size_t>(Written.size(),
                                              1 + Prefixes.contains('@')))) {
      auto Variable = Own.Environment.find(Word.ltrim("${").rtrim('}').str());
      if (Word.starts_with("$") && Variable != Own.Environment.end())
        append_range(Command, splitWords(Variable->second));
      else
        Command.push_back(join(split(Word, "$$"), "$"));
    }
    // Neither a filter nor the unit's mounts bind it.
    if (!Prefixes.contains('+'))
      Own.Commands.push_back(std::move(Command));
  }
}

Expected<Service> interpret(const Root &System, StringRef Name,
                            Settings &Unit) {
  for (auto &[Key, Values] : Unit)
    for (std::string &Value : Values)
      Value = withSpecifiers(Value, Name);
  for (const char *Key : {"RootDirectory", "RootImage"})
    if (Unit.count(Key))
      return failure(Twine("it has ") + Key +
                     "=: export its programs, with that --root");
  Service Own{Name.str()};
  Own.HasFilter = Unit.count("SystemCallFilter");
  Own.LimitsExec = Unit.count("NoExecPaths");
  for (StringRef Directory : Unit["WorkingDirectory"])
    Own.WorkingDirectory =
        Directory.ltrim('-') == "~" ? "" : Directory.ltrim('-');
  for (StringRef Line : Unit["Environment"])
    for (const std::string &Assignment : splitWords(Line))
      Own.addVariable(Assignment);
  for (StringRef Pattern : Unit["EnvironmentFile"]) {
    for (const std::string &Path :
         System.match(System.outer(Pattern.ltrim('-')))) {
      std::string Text = System.text(Path);
      for (StringRef Line : split(Text, '\n'))
        Own.addVariable(join(splitWords(Line), " "));
    }
  }
  for (StringRef List : Unit["ExecSearchPath"])
    Own.Environment["PATH"] += ":" + List.str();
  for (const char *Key :
       {"ExecStart", "ExecCondition", "ExecStartPre", "ExecStartPost",
        "ExecReload", "ExecStop", "ExecStopPost"})
    for (StringRef Line : Unit[Key])
      addCommands(Line, Own);
  if (Own.Commands.empty())
    return failure("it has no command that a filter would bind");
  return Own;
}

} // namespace

Expected<Service> readUnit(const Root &System, StringRef Named) {
  std::string Name = sys::path::filename(Named).str();
  if (!StringRef(Name).ends_with(Suffix))
    Name += Suffix;
  Words Places;
  if (Named.contains('/'))
    Places = {System.locate(Named)};
  else
    for (const std::string &File : {Name, templateOf(Name)})
      for (StringRef Directory : UnitPath)
        Places.push_back(System.outer(Directory + "/" + File));
  auto Place = find_if(Places, [&](StringRef Path) {
    return is_contained(System.list(sys::path::parent_path(Path)), Path);
  });
  if (Place == Places.end())
    return failure("there is no unit " +
                   printablePath(Named.contains('/') ? Named : Name));
  std::string Text = System.text(*Place);
  if (Text.empty())
    return fileError(*Place,
                     failure("the unit is masked, empty or unreadable"));

  Settings Unit;
  readSettings(Text, Unit);
  // An alias has the drop-ins of both names.
  std::string Real = sys::path::filename(*System.resolve(*Place)).str();
  for (const std::string &Path :
       dropInsOf(System, {Name, Real},
                 Named.contains('/') ? sys::path::parent_path(*Place) : ""))
    if (Text = System.text(Path); !StringRef(Text).starts_with(DropInMark))
      readSettings(Text, Unit);
  Expected<Service> Own = interpret(System, Name, Unit);
  if (!Own)
    return fileError(*Place, Own.takeError());
  return Own;
}

} // namespace sysembed
