// SPDX-License-Identifier: MIT
//
// The guest's end of the channel to sysweir-run. It also defines fail().

#ifndef SYSWEIR_GUEST_RELAY_H
#define SYSWEIR_GUEST_RELAY_H

#include "job.h"

/// Needs /dev.
void open_port(void);
/// \p describe_changes, unless null, is called once the program has ended. It
/// gives the number of changed files that are not kept and the path of one, or
/// null.
_Noreturn void serve(const struct job *job,
                     const char *(*describe_changes)(void));

#endif
