// SPDX-License-Identifier: MIT
//
// For the programs that have no terminal, and so report to the kernel's log.

#include "../../run/guest/job.h"
#include "say.h"
#include <errno.h>
#include <string.h>
#include <unistd.h>

void fail(const char *what) {
  say("%s: %s", what, strerror(errno));
  _exit(1);
}
