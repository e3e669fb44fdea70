// SPDX-License-Identifier: MIT
//
// sysembed explain.

#include "Commands.h"
#include "Input.h"
#include "LogLine.h"
#include "Places.h"
#include "Policies.h"
#include "RulesJson.h"
#include "Summary.h"
#include "Watchdog.h"
#include "sysweir/Errors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include <iostream>

using namespace llvm;
using namespace sysweir;

namespace sysembed {
namespace {

bool holdsSite(const Input &File, const Violation &V) {
  // The kernel logs 20 bytes at most.
  std::string BuildId = File.image().buildId().substr(0, 40);
  return V.BuildId == (BuildId.empty() ? "none" : BuildId);
}

class Explainer {
public:
  Explainer(const Root &System, Input &File, Policy Carried)
      : System(System), File(File), P(std::move(Carried)),
        Known(System, File, P) {}

  void print(Violation V) {
    std::optional<uint64_t> Site = Known.addressOf(V.Library, V.Site),
                            Previous = Known.addressOf(V.PreviousLibrary,
                                                       V.PreviousSite);
    if (!Site || !Previous) {
      outs() << "  " << V.Layer << ": " << attempt(V)
             << " is not allowed here\n"
             << "    remedy   give the file that ran: this one's policy lacks "
             << printable(Site ? V.PreviousLibrary : V.Library) << '\n';
      return;
    }
    V.Site = *Site;
    V.PreviousSite = *Previous;
    if (V.Source == "seccomp")
      printSeccomp(V);
    else if (V.Layer == "set")
      printSet(V);
    else if (V.Layer == "origin" && V.Argument)
      printArgument(V);
    else if (V.Layer == "origin")
      printOrigin(V);
    else if (V.Layer == "cfi")
      printCfi(V);
    else
      printFlow(V);
  }

private:
  std::string place(uint64_t Site) { return Known.describe(Site); }

  /// The stack may hold stale return addresses too.
  void printCallers(const Violation &V) {
    StringRef Label = "    from     ";
    for (uint64_t Address : V.Stack)
      if (Known.mayBeReturnAddress(Address))
        outs() << std::exchange(Label, "             ") << place(Address - 1)
               << '\n';
  }
  void printPlace(const Violation &V) {
    outs() << "    in       " << place(V.Site) << '\n';
    printCallers(V);
  }
  static std::string attempt(const Violation &V) {
    return V.Syscall + (V.Argument ? " with " + hex(V.Value) + " as argument " +
                                         std::to_string(*V.Argument)
                                   : "");
  }

  static void printNames(StringRef Label, const Names &Allowed) {
    outs() << Label << abridged(Allowed) << '\n';
  }

  std::string placeInLibrary(const Violation &V) const {
    if (V.SiteFile.empty())
      return hex(V.Site) + ", which is in no file";
    std::optional<std::unique_ptr<Input>> Library =
        expectedToStdOptional(openProgram(System, V.SiteFile));
    bool IsSame = Library && holdsSite(**Library, V);
    return (IsSame ? placeIn(**Library, V.Site) : hex(V.Site)) + " of " +
           printable(V.SiteFile);
  }

  static constexpr StringRef WithoutOrigin =
      "embed into the original with --layers set";
  static constexpr StringLiteral AbiRemedy =
      "make it use the 64-bit ABI: no set allows another";
  bool isOfAnotherAbi(const Violation &V) const {
    std::optional<uint32_t> Number = syscallNumber(P.Architecture, V.Syscall);
    return StringRef(V.Syscall).starts_with("compat:") ||
           (Number && isX32(P.Architecture, *Number));
  }

  /// The line does not say which of a process's filters it was.
  void printSeccomp(const Violation &V) {
    Confinement Carried =
        expectedToStdOptional(File.confinement()).value_or(Confinement());
    std::optional<uint32_t> Number = syscallNumber(P.Architecture, V.Syscall);
    bool IsOwn =
        Carried.IsInjected &&
        (!Number || !mayAllow(Carried.Filters[0], P.Architecture, *Number));
    std::string Remedy =
        IsOwn ? "add " + V.Syscall + " to its policy and inject again"
              : "add " + V.Syscall +
                    " to the policy of what started it: an injected parent, a "
                    "container or a unit";
    if (isOfAnotherAbi(V))
      Remedy = AbiRemedy;
    outs() << "  set: "
           << (IsOwn ? "the program's injected filter"
                     : "a seccomp filter that is not in this file")
           << " does not allow " << V.Syscall << '\n';
    if (Carried.IsInjected && !IsOwn && V.Syscall == "prctl")
      outs()
          << "    note     a program that execs itself logs one prctl, which "
             "finds its filter in place\n";
    if (std::string Staleness =
            IsOwn ? describeStaleness(System, Carried.Notes) : "";
        !Staleness.empty())
      outs() << "    note     " << Staleness << '\n';
    outs() << "    remedy   if the program is correct, " << Remedy << '\n';
  }

  bool isDenied(const Violation &V) const {
    std::optional<uint32_t> Number = syscallNumber(P.Architecture, V.Syscall);
    AllowedCalls Left{P.Architecture, {Number.value_or(0)}};
    if (auto Carried = expectedToStdOptional(File.confinement()))
      for (const Filter &F : Carried->Denials)
        narrow(Left, F);
    return Number && !Left.allows(*Number, V.Argument.value_or(0),
                                  {V.Argument ? UINT64_MAX : 0,
                                   V.Argument ? V.Value : 0});
  }

  void printSet(const Violation &V) {
    StringRef Whose = "the program's filter";
    std::string Change = V.Argument
                             ? "widen the \"arguments\" of " + V.Syscall + " in"
                             : "add " + V.Syscall + " to";
    std::string Remedy = Change + " its policy and embed again";
    if (V.Source == "inherited") {
      Whose = "a filter from an earlier exec";
      Remedy =
          "give it a filter and sign it, or " + Change + " its caller's policy";
    } else if (V.Source == "manual") {
      Whose = "a service's deny, or another filter from prctl(),";
      Remedy = "widen that filter: no exec sheds it";
    } else if (isDenied(V)) {
      Whose = "its own denial";
      Remedy = "and needs this, build it again without denying that";
    }
    if (isOfAnotherAbi(V))
      Remedy = AbiRemedy;
    outs() << "  set: " << Whose << " does not allow " << attempt(V) << '\n'
           << "    in       "
           << (holdsSite(File, V) ? place(V.Site) : placeInLibrary(V)) << '\n';
    if (!File.image().isLibrary())
      printCallers(V);
    outs() << "    remedy   if the program is correct, " << Remedy << '\n';
  }

  void printArgument(const Violation &V) {
    std::optional<uint32_t> Number = syscallNumber(P.Architecture, V.Syscall);
    outs() << "  origin: this instruction may not make " << attempt(V) << '\n';
    printPlace(V);
    for (const Policy::State &S : P.States) {
      if (S.Site != V.Site || !Number || S.Number != Number)
        continue;
      auto Own = S.Arguments.find(*V.Argument);
      if (Own == S.Arguments.end() ||
          overlaps(Own->second, {UINT64_MAX, V.Value}))
        outs() << "    allowed  only at another point of the program\n";
      else
        outs() << "    allowed  "
               << describeRules(
                      &Own->second,
                      argumentMask(P.Architecture, *Number, *V.Argument))
               << '\n';
    }
    printRemedy();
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
    } else if (!P.States.empty() && V.Library.empty() &&
               File.image().code(V.Site).empty()) {
      outs() << "  origin: " << V.Syscall
             << " came from outside the program's code\n"
             << "    remedy   if the program generates code, let that call "
                "libc for its system calls,\n"
             << "             or "
             << (File.image().hasEmbeddedPolicy()
                     ? WithoutOrigin
                     : "link with -fsysweir-log=origin")
             << (File.image().cfiPolicy() ? " -fsysweir=flow" : "") << ";\n"
             << "             if not, somebody else's code ran in it\n";
    } else {
      outs() << "  origin: this instruction may not make " << V.Syscall << '\n';
      printPlace(V);
      if (P.Layers)
        printNames("    allowed  ", namesIn(P, AtSite));
      printRemedy();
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
    // Then it is the split that lacks it.
    bool ComesTooLate = any_of(Next.set_bits(), [&](unsigned State) {
      return P.States[State].Site == V.Site &&
             P.States[State].Number == syscallNumber(P.Architecture, V.Syscall);
    });
    outs() << "  flow: no path in the code leads from "
           << (ComesTooLate ? "the calls so far, which end with " : "")
           << V.Previous << (ComesTooLate ? "," : "") << " to this "
           << V.Syscall << '\n';
    printPlace(V);
    if (V.PreviousSite)
      outs() << "    after    " << place(V.PreviousSite) << '\n';
    if (P.hasFlow() && !ComesTooLate)
      printNames("    allowed  ", namesIn(P, Next));
    printRemedy();
    outs() << "             (one that switches stacks in a way that the link "
              "cannot see needs -fsysweir=origin)\n";
  }

  void printCfi(const Violation &V) {
    outs() << "  cfi: ";
    if (V.Check == "handler")
      outs() << "the kernel was about to run another call than " << V.Syscall
             << ", through a tracer or a fault\n";
    else if (V.Check == "entry")
      outs() << "no path in the code leads to this " << V.Syscall
             << " the way it came, or its number was changed\n";
    else
      outs() << "the thread did not get here along a path in the code\n";
    outs() << "    in       "
           << (File.image().code(V.Site).empty() ? "no code of the program"
                                                 : place(V.Site))
           << '\n';
    printCallers(V);
    if (V.PreviousSite)
      outs() << "    after    " << V.Previous << " in " << place(V.PreviousSite)
             << '\n';
    printRemedy();
  }

  /// What the analysis has missed for one layer, it has missed for the others.
  void printRemedy() const {
    StringRef Layers =
        File.image().cfiPolicy() ? "origin,flow,cfi" : "origin,flow";
    outs() << "    remedy   look for a corrupted pointer or return address; if "
              "the program is correct,\n"
           << "             "
           << (File.image().hasEmbeddedPolicy()
                   ? Twine(WithoutOrigin)
                   : "link with -fsysweir-log=" + Layers)
                  .str()
           << " meanwhile and report it as a bug\n";
  }

  const Root &System;
  Input &File;
  Policy P;
  Places Known;
};

} // namespace

Expected<Answer> explain(const Arguments &Args) {
  Expected<Root> System = openRoot(Args.value(OPT_root));
  if (!System)
    return System.takeError();
  Expected<std::unique_ptr<Input>> File =
      openProgram(*System, Args.Operands[0]);
  if (!File)
    return File.takeError();
  // A separate debug file has the names, but not the policy's contents.
  Explainer Voice(*System, **File,
                  expectedToStdOptional((*File)->policy())
                      .value_or(Policy{(*File)->image().arch()}));
  SmallString<256> RealPath;
  if (sys::fs::real_path((*File)->path(), RealPath))
    RealPath = Args.Operands[0];
  StringRef Name = sys::path::filename(RealPath);

  size_t Explained = 0, Foreign = 0;
  for (std::string Line; std::getline(std::cin, Line);) {
    Watched Work(Args.Operands[0]);
    std::optional<Violation> V = parseViolation(Line, (*File)->image().arch());
    if (V &&
        (holdsSite(**File, *V) || (V->Layer == "set" && V->Program == Name))) {
      Voice.print(*V);
      ++Explained;
    } else if (V) {
      ++Foreign;
    }
  }
  if (Foreign)
    errs() << "sysembed: " << Foreign
           << " violation line(s) have another build ID or name than "
           << printablePath(Args.Operands[0]) << '\n';
  else if (!Explained)
    errs() << "sysembed: the input has no violation line\n";
  return Explained ? Answer::Done : Answer::Negative;
}

} // namespace sysembed
