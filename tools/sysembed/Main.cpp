// SPDX-License-Identifier: MIT

#include "Commands.h"
#include "Watchdog.h"
#include "sysweir/Errors.h"
#include "sysweir/Version.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/raw_ostream.h"
#include <fcntl.h>
#include <unistd.h>

using namespace llvm;
using namespace sysembed;
using sysweir::failure;
using sysweir::printablePath;

namespace {

struct Option {
  enum Kind : uint8_t { Flag, Value, RequiredValue, Values };
  StringRef Name;
  Kind Takes = Flag;
  /// Empty if any value will do.
  SmallVector<StringRef, 5> Choices;
};

struct Command {
  StringRef Name, Usage, Purpose, Example;
  size_t MinOperands, MaxOperands;
  std::vector<Option> Options;
  Expected<Answer> (*Run)(const Arguments &);
  /// It may extract a policy, and so takes the options for that as well.
  bool Extracts = true;
};

const Option ExtractionOptions[] = {
    {"--root", Option::Value},
    {"--dl-file", Option::Values},
    {"--library-path", Option::Values},
    {"--call-graph", Option::Value, {"vacuumed", "address-taken", "direct"}}};

constexpr StringLiteral ExtractionHelp =
    "Wherever a policy is extracted:\n"
    "    --root DIR           find the libraries in this system, not in /\n"
    "    --library-path DIR   search there too, as LD_LIBRARY_PATH would\n"
    "    --dl-file FILE       what is opened by a name known only at run "
    "time:\n"
    "                         [{\"path\": \"mod.so\", \"symbols\": "
    "[\"init\"]}]\n"
    "    --call-graph vacuumed|address-taken|direct\n\n";

const Option Action = {"--action", Option::Value, {"kill", "errno", "log"}};
const Option Architecture = {"--arch", Option::Value, {"x86_64", "aarch64"}};

const Command Commands[] = {
    {"extract",
     "ELF [--functions] [-o POLICY]\n"
     "sysembed extract ELF|DIRECTORY... [--jobs N] [--json] [-o DIRECTORY]",
     "Derive a policy from a stock program; or many, with one summary.",
     "/usr/bin/sort -o sort.json",
     1,
     SIZE_MAX,
     {{"--functions"},
      {"--jobs", Option::Value},
      {"--json"},
      {"-o", Option::Value}},
     extract},
    {"inject",
     "ELF [--policy FILE]... [--recipe FILE] [--action kill|errno|log]\n"
     "        [--linear] [--spec-allow] [--allow-incomplete] -o OUT",
     "Make a program install a seccomp filter before main, on any kernel.",
     "/usr/bin/sort -o sort",
     1,
     1,
     {{"--policy", Option::Values},
      {"--recipe", Option::Value},
      Action,
      {"--linear"},
      {"--spec-allow"},
      {"--allow-incomplete"},
      {"-o", Option::RequiredValue}},
     inject},
    {"export",
     "ELF|POLICY... --format oci|kubernetes|systemd|minijail|sysfilter\n"
     "        [--action kill|errno|log] [--no-new-privileges] [--name NAME]\n"
     "        [--allow-privileged] [--arch ARCH] [--allow-incomplete] [-o "
     "FILE]",
     "Write the set for another tool to enforce.",
     "/usr/bin/sort --format oci > seccomp.json",
     1,
     SIZE_MAX,
     {{"--format",
       Option::RequiredValue,
       {"oci", "kubernetes", "systemd", "minijail", "sysfilter"}},
      Action,
      {"--no-new-privileges"},
      {"--allow-privileged"},
      {"--name", Option::Value},
      Architecture,
      {"--allow-incomplete"},
      {"-o", Option::Value}},
     exportPolicy},
    {"diff",
     "OLD NEW [--old-root DIR] [--arch ARCH]",
     "Compare programs or policies, and answer 1 if NEW allows more.",
     "server.json ./server",
     2,
     2,
     {{"--old-root", Option::Value}, Architecture},
     diff},
    {"embed",
     "ELF [--policy FILE]... [--bpf FILE]... [--type xfilter|seccomp]\n"
     "        [--action kill|errno|log] [--spec-allow] [--add]\n"
     "        [--signed-children] [--allow-incomplete] -o OUT",
     "Give a program an exec filter, which the patched kernel enforces.",
     "./server --policy server.json -o server",
     1,
     1,
     {{"--policy", Option::Values},
      {"--bpf", Option::Values},
      {"--type", Option::Value, {"xfilter", "seccomp"}},
      {"--add"},
      {"--signed-children"},
      Action,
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
     sign,
     /*Extracts=*/false},
    {"inspect",
     "ELF|POLICY [--json | --dot] [--check] [--root DIR]",
     "Say what policy this file carries. --check answers 1 if it has none, or "
     "a\n    stale or incomplete one.",
     "./server --dot | dot -Tsvg > policy.svg",
     1,
     1,
     {{"--json"}, {"--dot"}, {"--check"}, {"--root", Option::Value}},
     inspect,
     /*Extracts=*/false},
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
     explain,
     /*Extracts=*/false},
};

Answer help(ArrayRef<Command> Some) {
  for (const Command &C : Some)
    outs() << "sysembed " << C.Name << ' ' << C.Usage << "\n    " << C.Purpose
           << "\n    For example: sysembed " << C.Name << ' ' << C.Example
           << "\n\n";
  if (any_of(Some, [](const Command &C) { return C.Extracts; }))
    outs() << ExtractionHelp;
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
    return failure("unknown " + O.Name + " '" + printablePath(Value) + "'");
  Values.push_back(Value);
  return Error::success();
}

Expected<Answer> runCommand(const Command &C, ArrayRef<StringRef> Words) {
  auto Misuse = [&](const Twine &How) {
    return failure(How + "\nusage: sysembed " + C.Name + " " + C.Usage);
  };
  std::vector<Option> Options = C.Options;
  if (C.Extracts)
    append_range(Options, ExtractionOptions);
  Arguments Args;
  while (!Words.empty()) {
    StringRef Word = Words.front();
    Words = Words.drop_front();
    auto Known = find_if(Options, [&](const Option &O) {
      return O.Name == Word.split('=').first;
    });
    if (Word == "--help" || Word == "-h")
      return help(C);
    if (Word == "--") {
      append_range(Args.Operands, std::exchange(Words, {}));
    } else if (Known != Options.end()) {
      if (Error E = addOption(Args, *Known, Word, Words))
        return Misuse(toString(std::move(E)));
    } else if (Word.starts_with("--")) {
      return Misuse("unknown option '" + printablePath(Word) + "'");
    } else {
      Args.Operands.push_back(Word);
    }
  }
  if (Args.Operands.size() < C.MinOperands)
    return Misuse("an operand is missing");
  if (Args.Operands.size() > C.MaxOperands)
    return Misuse("one operand too many: '" +
                  printablePath(Args.Operands[C.MaxOperands]) + "'");
  for (const Option &O : C.Options)
    if (O.Takes == Option::RequiredValue && !Args.has(O.Name))
      return Misuse(O.Name + " is missing");
  Watched Work(join(Args.Operands, " or "));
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
  return failure("unknown command '" + printablePath(Words[0]) +
                 "' (see --help)");
}

/// Left set, the error would abort the process as it ends.
std::error_code finish(raw_fd_ostream &Stream) {
  Stream.flush();
  std::error_code Cause = Stream.error();
  Stream.clear_error();
  return Cause;
}

} // namespace

int main(int Count, char **Words) {
  // Or a file that we write could take a closed stream's place.
  for (int Stream = 0; Stream <= STDERR_FILENO; ++Stream)
    if (fcntl(Stream, F_GETFD) < 0)
      open("/dev/null", O_RDONLY);
  InitLLVM Setup(Count, Words);
  Expected<Answer> Result =
      run(std::vector<StringRef>(Words + 1, Words + Count));
  if (std::error_code Cause = finish(outs()); Cause && Result)
    Result = sysweir::failure("cannot write the standard output: " +
                              Cause.message());
  if (!Result)
    errs() << "sysembed: error: " << toString(Result.takeError()) << '\n';
  errs().clear_error();
  return Result ? static_cast<int>(*Result) : ErrorStatus;
}
