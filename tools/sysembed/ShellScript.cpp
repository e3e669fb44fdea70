// SPDX-License-Identifier: MIT
//
// No grammar, only the rules that cut text into commands and words. What it
// takes for a command by mistake names no program, or adds a few calls.

#include "ShellScript.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace sysembed {
namespace {

class Cutter {
public:
  /// It stops after \p Closer, or at the end.
  Cutter(StringRef &Rest, std::vector<Words> &Commands, char Closer,
         unsigned Depth)
      : Rest(Rest), Commands(Commands), Closer(Closer), Depth(Depth) {}
  void run();

private:
  char take() {
    char Next = Rest.front();
    Rest = Rest.drop_front();
    return Next;
  }
  void add(StringRef Text) { Word = Word.value_or("") + Text.str(); }
  void nest(char Until);
  /// Of what is special between double quotes. False if \p Next is not.
  bool expand(char Next);
  void endWord();
  void endCommand();
  void skipDocuments();

  StringRef &Rest;
  std::vector<Words> &Commands;
  char Closer;
  unsigned Depth;
  Words Command;
  std::optional<std::string> Word;
  /// What the next word is, if it is no part of the command.
  enum : uint8_t { Own, File, Delimiter } NextWord = Own;
  bool IsPattern = false;
  Words Delimiters;
};

void Cutter::nest(char Until) {
  constexpr unsigned Deepest = 64;
  if (Depth < Deepest)
    Cutter(Rest, Commands, Until, Depth + 1).run();
  else
    Commands.push_back({Computed.str()});
}

bool Cutter::expand(char Next) {
  if (Next == '\\' && !Rest.empty()) {
    if (char Escaped = take(); Escaped != '\n')
      add({&Escaped, 1});
  } else if (Next == '$' && Rest.starts_with("((")) {
    Rest = Rest.split("))").second;
    add(Computed);
  } else if (Next == '`' || (Next == '$' && Rest.consume_front("("))) {
    nest(Next == '`' ? '`' : ')');
    add(Computed);
  } else if (Next == '$' && Rest.consume_front("{")) {
    add("${");
    for (int Open = 1; Open && !Rest.empty();) {
      bool Nests = Rest.starts_with("${");
      char Inner = take();
      Open += int(Nests) - int(Inner == '}');
      if (Nests || !expand(Inner))
        add({&Inner, 1});
    }
  } else {
    return false;
  }
  return true;
}

void Cutter::endWord() {
  if (!Word)
    return;
  std::string Done = *std::exchange(Word, std::nullopt);
  if (NextWord == Delimiter)
    Delimiters.push_back(Done);
  else if (IsPattern)
    IsPattern = Done != "esac";
  else if (Done == "in" && Command.size() >= 2 && Command.end()[-2] == "case")
    IsPattern = true;
  else if (NextWord == Own)
    Command.push_back(std::move(Done));
  NextWord = Own;
}

void Cutter::endCommand() {
  endWord();
  if (!Command.empty())
    Commands.push_back(std::exchange(Command, {}));
}

void Cutter::skipDocuments() {
  for (StringRef End : std::exchange(Delimiters, {})) {
    while (!Rest.empty() && Rest.split('\n').first.trim() != End)
      for (char Next = 0; Next != '\n' && !Rest.empty();)
        expand(Next = take());
    Rest = Rest.split('\n').second;
    Word.reset();
  }
}

void Cutter::run() {
  while (!Rest.empty()) {
    char Next = take();
    if (Next == ')' && IsPattern) {
      endWord();
      if (std::exchange(IsPattern, false))
        continue;
    }
    if (Closer && Next == Closer)
      break;
    if (expand(Next))
      continue;
    if (Next == '\'') {
      add(Rest.split(Next).first);
      Rest = Rest.split(Next).second;
    } else if (Next == '"') {
      for (add(""); !Rest.empty() && (Next = take()) != '"';)
        if (!expand(Next))
          add({&Next, 1});
    } else if (Next == '#' && !Word) {
      Rest = Rest.substr(Rest.find('\n'));
    } else if (Next == '<' || Next == '>') {
      if (Word && all_of(*Word, isDigit))
        Word.reset();
      endWord();
      bool IsDocument =
          Next == '<' && Rest.starts_with("<") && !Rest.starts_with("<<");
      NextWord = IsDocument ? Delimiter : Rest.starts_with("(") ? Own : File;
      Rest = Rest.ltrim(IsDocument ? "<-" : "<>&|");
    } else if (StringRef(";&|()\n").contains(Next)) {
      endCommand();
      if (Next == ';' && (Rest.consume_front(";") || Rest.consume_front("&")))
        IsPattern = true;
      else if (Next == '(' && !IsPattern)
        nest(')');
      else if (Next == '\n')
        skipDocuments();
    } else if (isSpace(Next)) {
      endWord();
    } else {
      add({&Next, 1});
    }
  }
  endCommand();
}

} // namespace

std::vector<Words> simpleCommandsOf(StringRef Script) {
  std::vector<Words> Commands;
  Cutter(Script, Commands, 0, 0).run();
  return Commands;
}

} // namespace sysembed
