// SPDX-License-Identifier: MIT
//
// What the host asks of the guest. sysweir_run/job.py writes it.

#ifndef SYSWEIR_GUEST_JOB_H
#define SYSWEIR_GUEST_JOB_H

#include <stddef.h>

/// Null-terminated, as execve wants it.
struct list {
  char **items;
  size_t count;
};

struct job {
  struct list args, environment, writable;
  /// The user's ID, the group's, then other groups. Empty for root.
  struct list ids;
  const char *directory;
  /// Programs that stand in for the host's, or null.
  const char *tools;
};

/// Tells the host that the runner itself has failed, with errno, and ends.
_Noreturn void fail(const char *what);

struct job read_job(const char *path);
void enter_host_root(const struct job *job);

#endif
