// SPDX-License-Identifier: MIT
//
// What a shell starts. A variable has every value that the script, or a file
// that it reads, assigns to it anywhere.

#include "Family.h"
#include "sysweir/Errors.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;
using namespace sysweir;

namespace sysembed {

/// Stands for what is not known, and matches it in a pattern.
static constexpr StringLiteral Anything = "*";

static bool isInName(char C) { return isAlnum(C) || C == '_'; }

static Names valuesOf(StringRef Word, const std::map<std::string, Names> &Known,
                      unsigned Depth = 0) {
  constexpr size_t Deepest = 8, Most = 64;
  size_t Begin = Word.find('$'), End = Begin + 1;
  if (Begin == Word.npos)
    return {Word.str()};
  bool HasBraces = Word.substr(End).starts_with("{");
  StringRef Name = Word.substr(End + HasBraces).take_while(isInName);
  End += HasBraces + std::max<size_t>(Name.size(), !HasBraces);
  size_t AfterName = End;
  for (int Open = HasBraces; Open && End < Word.size(); ++End)
    Open += int(Word[End] == '{') - int(Word[End] == '}');
  StringRef Operator = Word.slice(AfterName, End - HasBraces).ltrim(':');

  auto Found = Known.find(Name.str());
  Names Own = Found == Known.end() ? Names() : Found->second, All;
  // What the script never sets may come from whoever starts it.
  if (Own.empty())
    Own = {Anything.str()};
  if (Operator.consume_front("-") || Operator.consume_front("="))
    Own.insert(Operator.str());
  else if (Operator.consume_front("+"))
    Own = {"", Operator.str()};
  else if (!Operator.empty())
    Own = {Anything.str()};
  for (const std::string &Value : Own) {
    if (Depth > Deepest || All.size() > Most)
      return {Anything.str()};
    All.merge(
        valuesOf((Word.take_front(Begin) + Value + Word.substr(End)).str(),
                 Known, Depth + 1));
  }
  return All;
}

/// Takes assignments, and the words that only lead up to a command.
static ArrayRef<std::string>
withoutPrefix(ArrayRef<std::string> Command,
              std::map<std::string, Names> &Known) {
  for (; !Command.empty(); Command = Command.drop_front()) {
    StringRef Word = Command[0];
    auto [Name, Value] = Word.split('=');
    if (Word == "for" || Word == "read") {
      for (const std::string &Variable : Command.drop_front())
        Known[Variable].insert(Anything.str());
      return {};
    }
    if (Word == "case" || (Word == "command" && Command.size() > 1 &&
                           StringRef(Command[1]).equals_insensitive("-v")))
      return {};
    if (Name != Word && all_of(Name, isInName))
      Known[Name.str()].insert(Value.str());
    else if (!Word.starts_with("-") &&
             !is_contained({"!", "{", "if", "then", "elif", "else", "while",
                            "until", "do", "time", "exec", "command", "export",
                            "local", "readonly"},
                           Word))
      break;
  }
  return Command;
}

void Family::readScript(StringRef Text, Variables &Known,
                        std::vector<Words> &Commands, Names &Sourced) {
  for (const Words &Whole : simpleCommandsOf(Text)) {
    ArrayRef<std::string> Command = withoutPrefix(Whole, Known);
    StringRef First = Command.empty() ? "" : StringRef(Command[0]);
    if (Command.size() > 1 && (First == "." || First == "source")) {
      for (StringRef Pattern : valuesOf(Command[1], Known)) {
        if (!Pattern.starts_with("/")) {
          Commands.push_back({Anything.str()});
          continue;
        }
        for (const std::string &Path : System.match(System.outer(Pattern))) {
          Sources.emplace(System.inner(Path), System.digest(Path));
          if (Sourced.insert(Path).second)
            readScript(System.text(Path), Known, Commands, Sourced);
        }
      }
    } else if (Command.size() > 1 && (First == "eval" || First == "trap")) {
      std::string Inner =
          First == "trap" ? Command[1] : join(Command.drop_front(), " ");
      if (Sourced.insert(Inner).second)
        readScript(Inner, Known, Commands, Sourced);
    } else if (Command.size() > 2 && First == "set" && Command[1] == "--") {
      Known["@"].insert(Command[2]);
    } else if (!Command.empty()) {
      Commands.emplace_back(Command.begin(), Command.end());
    }
  }
}

/// A script's commands have no order here, so the old directories stay.
void Family::changeDirectory(StringRef To) {
  constexpr size_t Most = 64;
  if (To.empty() || To.starts_with("~") || To.contains(Anything) ||
      WorkingDirectories.size() > Most)
    WorkingDirectories.clear();
  for (const std::string &From : Names(WorkingDirectories))
    WorkingDirectories.insert((To[0] == '/' ? "" : From + "/") + To.str());
}

Error Family::runScript(StringRef Text, StringRef Name,
                        ArrayRef<std::string> Arguments) {
  Variables Known;
  for (const auto &[Variable, Value] : Environment)
    Known[Variable].insert(Value);
  std::vector<Words> Commands;
  Names Sourced;
  readScript(Text, Known, Commands, Sourced);
  for (const std::string &Path : Known["PATH"])
    if (!StringRef(SearchPath).contains(Path))
      SearchPath += ":" + Path;
  for (auto [Index, Argument] : enumerate(Arguments))
    Known[std::to_string(Index + 1)].insert(Argument);
  SaveAndRestore Callers(WorkingDirectories);
  for (const Words &Written : Commands)
    if (Written[0] == "cd" || Written[0] == "pushd")
      for (StringRef To :
           valuesOf(Written.size() > 1 ? Written.back() : "", Known))
        changeDirectory(To);

  for (const Words &Written : Commands) {
    // The arguments stand only for the programs that they may name.
    Words Command;
    for (StringRef Word : Written) {
      if (Word != "$@" && Word != "$*" && Word != "${@}") {
        append_range(Command, Command.empty() ? Names{Word.str()}
                                              : valuesOf(Word, Known));
        continue;
      }
      for (const std::string &Set : Command.empty() ? Known["@"] : Names())
        if (Set[0] != '$')
          if (Error E = run({Set}, Name))
            return E;
      append_range(Command, Arguments);
    }
    for (StringRef Value :
         Command.empty() ? Names() : valuesOf(Command[0], Known)) {
      SmallVector<StringRef> Fields;
      SplitString(Value, Fields, Value == Command[0] ? "" : " \t\n");
      Words Line(Fields.begin(), Fields.end());
      append_range(Line, drop_begin(Command));
      if (Fields.empty())
        continue;
      if (Fields[0].contains(Anything))
        leaveOpen(Name.str() + " runs " + printable(Written[0]));
      else if (Error E = run(Line, Name))
        return E;
    }
  }
  return Error::success();
}

Error Family::runShell(ArrayRef<std::string> Command) {
  bool HasText = false;
  ArrayRef<std::string> Rest = Command.drop_front();
  for (; !Rest.empty() && StringRef(Rest[0]).starts_with("-");
       Rest = Rest.drop_front()) {
    StringRef Option = Rest[0];
    HasText |= !Option.starts_with("--") && Option.contains('c');
    if (Option.ends_with("o") && Rest.size() > 1)
      Rest = Rest.drop_front();
  }
  if (HasText && !Rest.empty())
    return runScript(Rest[0], "a command of " + printable(Command[0]),
                     Rest.drop_front(std::min<size_t>(2, Rest.size())));
  std::string Inner = Rest.empty() ? "" : Rest[0];
  if (!Inner.empty() && Inner[0] != '/' && WorkingDirectories.size() == 1)
    Inner.insert(0, *WorkingDirectories.begin() + "/");
  std::string Path = System.outer(Inner);
  if (!StringRef(Inner).starts_with("/") || !System.resolve(Path)) {
    leaveOpen(printable(Command[0]) + " runs commands that are not known");
    return Error::success();
  }
  Sources.emplace(Inner, System.digest(Path));
  return runScript(System.text(Path), printable(Inner), Rest.drop_front());
}

} // namespace sysembed
