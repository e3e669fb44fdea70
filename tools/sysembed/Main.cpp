// SPDX-License-Identifier: MIT

#include "Commands.h"
#include "sysweir/Errors.h"
#include "sysweir/Version.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/raw_ostream.h"

using namespace llvm;
using namespace sysembed;
using sysweir::failure;

namespace {

struct Command {
  StringRef Name, Usage, Purpose, Example;
  size_t MinOperands, MaxOperands;
  SmallVector<StringRef, 2> Flags;
  Expected<Answer> (*Run)(const Arguments &);
};

const Command Commands[] = {
    {"inspect",
     "ELF [--json | --dot]",
     "Say what policy this file carries.",
     "./server --dot | dot -Tsvg > policy.svg",
     1,
     1,
     {"--json", "--dot"},
     inspect},
    {"why",
     "ELF SYSCALL [NEXT]",
     "Show the call path behind a system call or a transition.",
     "./server accept execve",
     2,
     3,
     {},
     why},
    {"explain",
     "ELF < LOG",
     "Turn each violation line into function, source line and remedy.",
     "./server < kernel.log",
     1,
     1,
     {},
     explain},
};

Answer help(ArrayRef<Command> Some) {
  for (const Command &C : Some)
    outs() << "sysembed " << C.Name << ' ' << C.Usage << "\n    " << C.Purpose
           << "\n    For example: sysembed " << C.Name << ' ' << C.Example
           << "\n\n";
  outs() << "Exit status: 0 done, 1 a negative answer, 2 bad usage or input.\n";
  return Answer::Done;
}

Expected<Answer> runCommand(const Command &C, ArrayRef<StringRef> Words) {
  Arguments Args;
  bool OnlyOperands = false;
  for (StringRef Word : Words) {
    if (OnlyOperands || !Word.starts_with("--"))
      Args.Operands.push_back(Word);
    else if (Word == "--")
      OnlyOperands = true;
    else if (Word == "--help")
      return help(C);
    else if (is_contained(C.Flags, Word))
      Args.Flags.push_back(Word);
    else
      return failure("unknown option '" + Word + "'; usage: sysembed " +
                     C.Name + " " + C.Usage);
  }
  if (Args.Operands.size() < C.MinOperands ||
      Args.Operands.size() > C.MaxOperands)
    return failure("usage: sysembed " + C.Name + " " + C.Usage);
  return C.Run(Args);
}

Expected<Answer> run(ArrayRef<StringRef> Words) {
  if (Words.empty())
    return failure("name a command (see --help)");
  if (Words[0] == "--help" || Words[0] == "-h")
    return help(Commands);
  if (Words[0] == "--version") {
    outs() << "sysembed " SYSWEIR_VERSION "\n";
    return Answer::Done;
  }
  for (const Command &C : Commands)
    if (C.Name == Words[0])
      return runCommand(C, Words.drop_front());
  return failure("unknown command '" + Words[0] + "' (see --help)");
}

} // namespace

int main(int Count, char **Words) {
  InitLLVM Setup(Count, Words);
  Expected<Answer> Result =
      run(std::vector<StringRef>(Words + 1, Words + Count));
  if (Result)
    return static_cast<int>(*Result);
  errs() << "sysembed: error: " << toString(Result.takeError()) << '\n';
  return 2;
}
