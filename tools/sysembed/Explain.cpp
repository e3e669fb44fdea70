// SPDX-License-Identifier: MIT
//
// sysembed explain.

#include "Commands.h"
#include "Input.h"
#include "Summary.h"
#include "sysweir/Errors.h"
#include <iostream>

using namespace llvm;
using namespace sysweir;

namespace sysembed {
namespace {

struct Violation {
  std::string Layer, Syscall, Previous, BuildId;
  uint64_t Site = 0, PreviousSite = 0;
};

/// Takes the line from dmesg, the journal or the audit log alike.
std::optional<Violation> parseViolation(StringRef Line) {
  StringRef Fields = Line.split("sysweir: violation ").second;
  auto Field = [&](StringRef Key) {
    SmallVector<StringRef> Words;
    SplitString(Fields, Words, " \t\r'");
    for (StringRef Word : Words)
      if (Word.consume_front(Key) && Word.consume_front("="))
        return Word;
    return StringRef();
  };
  Violation V{printable(Field("layer")), printable(Field("syscall")),
              printable(Field("previous")), Field("build_id").lower()};
  if (V.Layer.empty() || V.Syscall.empty() || V.BuildId.empty() ||
      Field("site").getAsInteger(0, V.Site) ||
      Field("previous_site").getAsInteger(0, V.PreviousSite))
    return std::nullopt;
  return V;
}

class Explainer {
public:
  Explainer(Input &File, Policy Carried) : File(File), P(std::move(Carried)) {}

  void print(const Violation &V) {
    if (V.Layer == "origin")
      printOrigin(V);
    else
      printFlow(V);
  }

private:
  std::string place(uint64_t Site) {
    std::string Function = File.functionAt(Site),
                Line = File.sourceLineAt(Site);
    if (Function.empty())
      return hex(Site) + " (no symbols: give the unstripped file)";
    return Function + " (" + (Line.empty() ? hex(Site) : Line) + ")";
  }

  static void printNames(StringRef Label, const Names &Allowed) {
    constexpr size_t Shown = 12;
    outs() << Label;
    if (Allowed.empty())
      outs() << "nothing";
    interleave(
        make_range(Allowed.begin(),
                   std::next(Allowed.begin(), std::min(Shown, Allowed.size()))),
        outs(), " ");
    if (Allowed.size() > Shown)
      outs() << " and " << Allowed.size() - Shown << " more";
    outs() << '\n';
  }

  void printOrigin(const Violation &V) {
    Policy::Row AtSite(P.States.size());
    for (auto [Number, S] : enumerate(P.States))
      AtSite[Number] = S.Site == V.Site;

    if (StringRef(V.Syscall).starts_with("compat:")) {
      outs()
          << "  origin: a call through the 32-bit ABI, which no policy allows\n"
          << "    in       " << place(V.Site) << '\n'
          << "    remedy   use the syscall instruction instead\n";
    } else if (!P.States.empty() && File.image().code(V.Site).empty()) {
      outs() << "  origin: " << V.Syscall
             << " came from outside the program's code\n"
             << "    remedy   if the program generates code, let that call "
                "libc for its system calls;\n"
             << "             if not, somebody else's code ran in it\n";
    } else {
      outs() << "  origin: this instruction may not make " << V.Syscall << '\n'
             << "    in       " << place(V.Site) << '\n';
      if (P.Layers)
        printNames("    allowed  ", namesIn(P, AtSite));
      printRemedy("origin");
    }
  }

  void printFlow(const Violation &V) {
    Policy::Row Next = V.Previous == "start"    ? P.Start
                       : V.Previous == "signal" ? P.Handler
                                                : Policy::Row();
    std::optional<uint32_t> Number = syscallNumber(P.Architecture, V.Previous);
    for (const Policy::State &S : P.States)
      if (Number && S.Site == V.PreviousSite && S.allows(*Number))
        Next |= S.Next;
    for (const Policy::Landing &L : P.Landings)
      if (V.Previous == "landing" && L.Address == V.PreviousSite)
        Next |= L.Next;

    if (V.Syscall == "rt_sigreturn" && V.Previous == V.Syscall) {
      outs() << "  flow: the signal frame is not one that the kernel has open\n"
             << "    remedy   a handler may change registers in its frame, but "
                "not replace the frame;\n"
             << "             for a program that must, link with "
                "-fsysweir=origin\n";
      return;
    }
    outs() << "  flow: no path in the code leads from " << V.Previous
           << " to this " << V.Syscall << '\n'
           << "    in       " << place(V.Site) << '\n';
    if (V.PreviousSite)
      outs() << "    after    " << place(V.PreviousSite) << '\n';
    if (P.hasFlow())
      printNames("    allowed  ", namesIn(P, Next));
    printRemedy("flow");
    outs() << "             (one that edits jump buffers or signal frames "
              "needs -fsysweir=origin)\n";
  }

  static void printRemedy(StringRef Layer) {
    outs() << "    remedy   look for a corrupted pointer or return address; if "
              "the program is correct,\n"
           << "             link with -fsysweir-log=" << Layer
           << " meanwhile and report it as a bug\n";
  }

  Input &File;
  Policy P;
};

} // namespace

Expected<Answer> explain(const Arguments &Args) {
  Expected<std::unique_ptr<Input>> File = Input::open(Args.Operands[0]);
  if (!File)
    return File.takeError();
  // A separate debug file has the names, but not the policy's contents.
  Explainer Voice(**File, expectedToStdOptional((*File)->policy())
                              .value_or(Policy{(*File)->image().arch()}));
  // The kernel logs 20 bytes at most.
  std::string BuildId = (*File)->image().buildId().substr(0, 40);

  size_t Explained = 0, Foreign = 0;
  for (std::string Line; std::getline(std::cin, Line);) {
    std::optional<Violation> V = parseViolation(Line);
    if (V && V->BuildId == (BuildId.empty() ? "none" : BuildId)) {
      Voice.print(*V);
      ++Explained;
    } else if (V) {
      ++Foreign;
    }
  }
  if (Foreign)
    errs() << "sysembed: " << Foreign
           << " violation line(s) have another build ID than "
           << Args.Operands[0] << '\n';
  else if (!Explained)
    errs() << "sysembed: the input has no violation line\n";
  return Explained ? Answer::Done : Answer::Negative;
}

} // namespace sysembed
