// SPDX-License-Identifier: MIT
//
// The kernel can follow a handler that steps over an instruction, or that sends
// the thread to a label or into a function that never returns. Any other edit
// of a signal frame's or a jmp_buf's control registers may lead anywhere.

#include "solve/order/ContextEdits.h"
#include "runtime/Musl.h"

using namespace llvm;

namespace sysweir {

std::string findContextEdit(const CallGraph &Graph,
                            const CallTargets &Targets) {

  const Callees &Resumed = Targets.resumedAt();
  bool GoesAstray =
      Resumed.IncludesPool || any_of(Resumed.Named, [&](const Node *F) {
        return F->Body->Returns &&
               F->module().facts().startsFunction(F->entry());
      });
  for (const Node &F : Graph.routines()) {
    StringRef What;
    if (F.Body->storesInto(saved::jumpBuffer()))
      What = "stores into a jmp_buf";
    else if (F.Body->storesInto(saved::stack()))
      What = "changes the stack or the return address in a signal context";
    else if (GoesAstray && F.Body->storesInto(saved::pc()) &&
             !F.is(musl::CancelsThread))
      What = "moves the program counter in a signal context";
    if (!What.empty())
      return Graph.describe({F.Id}) + " " + What.str();
  }
  return "";
}

} // namespace sysweir
