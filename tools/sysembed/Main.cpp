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

struct Option {
  enum Kind : uint8_t { Flag, Value, RequiredValue, Values };
  StringRef Name;
  Kind Takes = Flag;
  /// Empty if any value will do.
  SmallVector<StringRef, 3> Choices;
};

struct Command {
  StringRef Name, Usage, Purpose, Example;
  size_t MinOperands, MaxOperands;
  std::vector<Option> Options;
  Expected<Answer> (*Run)(const Arguments &);
};

const Command Commands[] = {
    {"embed",
     "ELF [--policy FILE]... [--bpf FILE]... [--type xfilter|seccomp]\n"
     "        [--action kill|errno|log] [--spec-allow] [--allow-incomplete] -o "
     "OUT",
     "Give a program an exec filter, which the patched kernel enforces.",
     "./server --policy server.json -o server",
     1,
     1,
     {{"--policy", Option::Values},
      {"--bpf", Option::Values},
      {"--type", Option::Value, {"xfilter", "seccomp"}},
      {"--action", Option::Value, {"kill", "errno", "log"}},
      {"--spec-allow"},
      {"--allow-incomplete"},
      {"-o", Option::RequiredValue}},
     embed},
    {"sign",
     "--key KEY ELF...",
     "Add IMA and EVM signatures, so that a program's filter replaces its "
     "caller's.",
     "--key private.pem ./server",
     1,
     SIZE_MAX,
     {{"--key", Option::RequiredValue}},
     sign},
    {"inspect",
     "ELF [--json | --dot]",
     "Say what policy this file carries.",
     "./server --dot | dot -Tsvg > policy.svg",
     1,
     1,
     {{"--json"}, {"--dot"}},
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

/// Takes the value from the word itself, or else off \p Rest.
Error addOption(Arguments &Args, const Option &O, StringRef Word,
                ArrayRef<StringRef> &Rest) {
  std::vector<StringRef> &Values = Args.Options[O.Name];
  if (O.Takes == Option::Flag)
    return Word == O.Name ? Error::success()
                          : failure(O.Name + " takes no value");

  StringRef Value = Word.split('=').second;
  if (Word == O.Name && !Rest.empty()) {
    Value = Rest.front();
    Rest = Rest.drop_front();
  }
  if (Value.empty())
    return failure(O.Name + " needs a value");
  if (!Values.empty() && O.Takes != Option::Values)
    return failure(O.Name + " is given twice");
  if (!O.Choices.empty() && !is_contained(O.Choices, Value))
    return failure("unknown " + O.Name + " '" + Value + "'");
  Values.push_back(Value);
  return Error::success();
}

Expected<Answer> runCommand(const Command &C, ArrayRef<StringRef> Words) {
  auto Misuse = [&](const Twine &How) {
    return failure(How + "\nusage: sysembed " + C.Name + " " + C.Usage);
  };
  Arguments Args;
  while (!Words.empty()) {
    StringRef Word = Words.front();
    Words = Words.drop_front();
    auto Known = find_if(C.Options, [&](const Option &O) {
      return O.Name == Word.split('=').first;
    });
    if (Word == "--help" || Word == "-h")
      return help(C);
    if (Word == "--") {
      append_range(Args.Operands, std::exchange(Words, {}));
    } else if (Known != C.Options.end()) {
      if (Error E = addOption(Args, *Known, Word, Words))
        return Misuse(toString(std::move(E)));
    } else if (Word.starts_with("--")) {
      return Misuse("unknown option '" + Word + "'");
    } else {
      Args.Operands.push_back(Word);
    }
  }
  if (Args.Operands.size() < C.MinOperands)
    return Misuse("an operand is missing");
  if (Args.Operands.size() > C.MaxOperands)
    return Misuse("one operand too many: '" + Args.Operands[C.MaxOperands] +
                  "'");
  for (const Option &O : C.Options)
    if (O.Takes == Option::RequiredValue && !Args.has(O.Name))
      return Misuse(O.Name + " is missing");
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
