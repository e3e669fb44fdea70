// SPDX-License-Identifier: MIT
//
// A program to run in the guest: sysweir-run's, or a service of an image.
// sysweir_common/job.py writes it.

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
  /// The rows and columns of a terminal to run on, or null.
  const char *terminal;
  /// Of a service: the file that it writes to, and its port or null.
  const char *output, *port;
  /// Of a service: all that may be executed, unless that is empty, and what may
  /// interpret those.
  struct list runs, interpreters;
  /// Of a service: a program for PR_SET_DENIAL, in hexadecimal, or null.
  const char *denial;
  /// The digits of the streams that it starts without, or null.
  const char *closed;
};

/// Says that the guest's own program has failed, with errno, and ends.
_Noreturn void fail(const char *what);

struct job read_job(const char *path);
/// In a new process: execs the job's program. A job without one waits for ever.
_Noreturn void become(const struct job *job, const int streams[3]);
/// A status from wait(), as a shell would give it.
int shell_status(int status);

#endif
