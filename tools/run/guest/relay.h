// SPDX-License-Identifier: MIT
//
// The guest's end of the channel to sysweir-run. It also defines fail().

#ifndef SYSWEIR_GUEST_RELAY_H
#define SYSWEIR_GUEST_RELAY_H

#include "job.h"

/// Needs /dev.
void open_port(void);
_Noreturn void serve(const struct job *job);

#endif
