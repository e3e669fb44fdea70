// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_LIB_SOLVE_LINKED_STACKCHECK_H
#define SYSWEIR_LIB_SOLVE_LINKED_STACKCHECK_H

#include "lift/linked/Lifter.h"

namespace sysweir {

/// The order of system calls follows from calls returning to their callers.
/// Says where the program breaks that rule; empty if it is not seen to.
std::string findStackSwitch(const CodeMap &Map, const Target &Machine,
                            const LiftedProgram &Program);

/// Fills in Function::Unsaved.
void findUnsavedRegisters(const CodeMap &Map, const Target &Machine,
                          LiftedProgram &Program);

} // namespace sysweir

#endif
