// SPDX-License-Identifier: MIT

#include "Commands.h"
#include "Watchdog.h"
#include "sysweir/Errors.h"
#include "sysweir/Version.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/raw_ostream.h"
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

using namespace llvm;
using namespace sysembed;
using sysweir::failure;
using sysweir::printablePath;

namespace {

struct Command {
  StringRef Name, Usage, Purpose, Example;
  size_t MinOperands, MaxOperands;
  CommandBit Bit;
  Expected<Answer> (*Run)(const Arguments &);
  OptionId Required = OPT_INVALID;
};

constexpr StringLiteral ExtractionHelp =
    "Wherever a policy is extracted:\n"
    "    --root DIR           find the libraries in this system, not in /\n"
    "    --library-path DIR   search there too, as LD_LIBRARY_PATH would\n"
    "    --dl-file FILE       what is opened by a name known only at run "
    "time:\n"
    "                         [{\"path\": \"mod.so\", \"symbols\": "
    "[\"init\"]}]\n"
    "    --call-graph vacuumed|address-taken|direct\n\n";

constexpr StringLiteral DenialHelp =
    "--deny makes calls, powers or socket families fail. The powers are exec,\n"
    "make-code, write-files, listen, connect, namespaces, trace and kernel.\n"
    "--socket-families AF_UNIX,... denies all other families.\n\n";

const Command Commands[] = {
    {"extract",
     "ELF [--functions | --dump] [-o POLICY]\n"
     "sysembed extract ELF|DIRECTORY... [--jobs N] [--json] [-o DIRECTORY]",
     "Derive a policy from a stock program; or many, with one summary.",
     "/usr/bin/sort -o sort.json", 1, SIZE_MAX, ForExtract, extract},
    {"inject",
     "ELF [--policy FILE]... [--recipe FILE] [--action kill|errno|log]\n"
     "        [--deny NAME,...] [--linear] [--spec-allow] [--allow-incomplete] "
     "-o OUT",
     "Make a program install a seccomp filter before main, on any kernel.",
     "/usr/bin/sort -o sort", 1, 1, ForInject, inject, OPT_o},
    {"export",
     "ELF|POLICY... --format oci|kubernetes|systemd|minijail|sysfilter|denial\n"
     "        [--action kill|errno|log] [--no-new-privileges] [--name NAME]\n"
     "        [--deny NAME,...] [--allow-privileged] [--arch ARCH] "
     "[--allow-incomplete]\n        [-o FILE]\n"
     "sysembed export --unit NAME|--image IMAGE [--require-known] [OPTION...] "
     "[ELF|POLICY...]",
     "Write the set of some programs, a service or a container for another "
     "tool\n    to enforce.",
     "/usr/bin/sort --format oci > seccomp.json", 0, SIZE_MAX, ForExport,
     exportPolicy},
    {"refresh", "[--root DIR]",
     "Export again each drop-in in /etc/systemd/system that --unit has made.",
     "&& systemctl daemon-reload", 0, 0, ForRefresh, refresh},
    {"diff", "OLD NEW [--old-root DIR] [--arch ARCH]",
     "Compare programs or policies, and answer 1 if NEW allows more.",
     "server.json ./server", 2, 2, ForDiff, diff},
    {"embed",
     "ELF [--policy FILE]... [--bpf FILE]... [--type xfilter|seccomp]\n"
     "        [--action kill|errno|log] [--deny NAME,...] [--spec-allow] "
     "[--add]\n"
     "        [--layers set,origin,flow] [--log-layers origin,flow] "
     "[--fallback]\n"
     "        [--signed-children] [--allow-incomplete] -o OUT",
     "Give a program an exec filter, origin or flow, for the patched kernel.",
     "./server --policy server.json -o server", 1, 1, ForEmbed, embed, OPT_o},
    {"sign", "--key KEY ELF...",
     "Add IMA and EVM signatures, so that a program's filter replaces its "
     "caller's.",
     "--key private.pem ./server", 1, SIZE_MAX, ForSign, sign, OPT_key},
    {"inspect", "ELF|POLICY [--json | --dot] [--check] [--root DIR]",
     "Say what policy this file carries. --check answers 1 if it has none, or "
     "a\n    stale or incomplete one.",
     "./server --dot | dot -Tsvg > policy.svg", 1, 1, ForInspect, inspect},
    {"why",
     "ELF SYSCALL [NEXT]\nsysembed why ELF SYSCALL|POWER [--after SYSCALL]",
     "Show the call path behind a system call, a power or a transition.",
     "./server exec --after accept", 2, 3, ForWhy, why},
    {"explain", "ELF [--root DIR] < LOG",
     "Turn each violation line into function, source line and remedy.",
     "./server < kernel.log", 1, 1, ForExplain, explain},
};

Answer help(ArrayRef<Command> Some) {
  for (const Command &C : Some)
    outs() << "sysembed " << C.Name << ' ' << C.Usage << "\n    " << C.Purpose
           << "\n    For example: sysembed " << C.Name << ' ' << C.Example
           << "\n\n";
  if (any_of(Some,
             [](const Command &C) { return takes(C.Bit, OPT_call_graph); }))
    outs() << ExtractionHelp;
  if (any_of(Some, [](const Command &C) { return takes(C.Bit, OPT_deny); }))
    outs() << DenialHelp;
  outs() << "Exit status: 0 done, 1 a negative answer, 2 bad usage or input.\n";
  return Answer::Done;
}

Expected<Answer> runCommand(const Command &C, ArrayRef<const char *> Words) {
  auto Misuse = [&](const Twine &How) {
    return failure(How + "\nusage: sysembed " + C.Name + " " + C.Usage);
  };
  Arguments Args;
  if (Error E = parseArguments(C.Bit, Words).moveInto(Args))
    return Misuse(toString(std::move(E)));
  if (Args.has(OPT_help))
    return help(C);
  bool IsOfPrograms =
      C.Bit == ForExport && !Args.has(OPT_unit) && !Args.has(OPT_image);
  if (Args.Operands.size() < C.MinOperands + IsOfPrograms)
    return Misuse("an operand is missing");
  if (IsOfPrograms && !Args.has(OPT_format))
    return Misuse("--format is missing");
  if (Args.Operands.size() > C.MaxOperands)
    return Misuse("one operand too many: '" +
                  printablePath(Args.Operands[C.MaxOperands]) + "'");
  if (C.Required && !Args.has(C.Required))
    return Misuse(spelling(C.Required) + " is missing");
  Watched Work(Args.Operands.empty() ? C.Name.str()
                                     : join(Args.Operands, " or "));
  return C.Run(Args);
}

Expected<Answer> run(ArrayRef<const char *> Words) {
  if (Words.empty())
    return failure("name a command (see --help)");
  StringRef First = Words[0];
  if (First == "--help" || First == "-h")
    return help(Commands);
  if (First == "--version") {
    outs() << "sysembed " SYSWEIR_VERSION "\n";
    return Answer::Done;
  }
  for (const Command &C : Commands)
    if (C.Name == First)
      return runCommand(C, Words.drop_front());
  return failure("unknown command '" + printablePath(First) + "' (see --help)");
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
  // The analysis frees and allocates large states all the time. By default each
  // would go back to the kernel, and be faulted in again.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  InitLLVM Setup(Count, Words);
  Expected<Answer> Result =
      run(std::vector<const char *>(Words + 1, Words + Count));
  if (std::error_code Cause = finish(outs()); Cause && Result)
    Result = sysweir::failure("cannot write the standard output: " +
                              Cause.message());
  if (!Result)
    errs() << "sysembed: error: " << toString(Result.takeError()) << '\n';
  errs().clear_error();
  return Result ? static_cast<int>(*Result) : ErrorStatus;
}
