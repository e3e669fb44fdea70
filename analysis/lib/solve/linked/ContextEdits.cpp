// SPDX-License-Identifier: MIT
//
// The kernel can follow a handler that steps over an instruction, or that sends
// the thread to a label or into a function that never returns. Any other edit
// of a signal frame's or a jmp_buf's control registers may lead anywhere.

#include "solve/linked/ContextEdits.h"
#include "runtime/Musl.h"

using namespace llvm;

namespace sysweir {

std::string findContextEdit(const CodeMap &Map, const LiftedProgram &Program,
                            const CallTargets &Targets) {
  const Callees &Resumed = Targets.resumedAt();
  bool GoesAstray =
      Resumed.IncludesPool || any_of(Resumed.Named, [&](const Function *F) {
        return F->Returns && Map.startsFunction(F->Entry);
      });
  for (const Function &F : Program.Functions) {
    StringRef What;
    if (F.storesInto(saved::jumpBuffer()))
      What = "stores into a jmp_buf";
    else if (F.storesInto(saved::stack()))
      What = "changes the stack or the return address in a signal context";
    else if (GoesAstray && F.storesInto(saved::pc()) &&
             !musl::is(musl::CancelsThread, Map, F.Entry))
      What = "moves the program counter in a signal context";
    if (!What.empty())
      return Map.describe(F.Entry) + " " + What.str();
  }
  return "";
}

} // namespace sysweir
