// SPDX-License-Identifier: MIT
//
// What the measuring programs share. Each prints numbers on one line.

#ifndef SYSWEIR_BENCH_H
#define SYSWEIR_BENCH_H

#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/sysweir.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

// Under --count-instructions, a nanosecond is an instruction.
static inline uint64_t nanoseconds(clockid_t clock) {
  struct timespec time;
  CHECK(clock_gettime(clock, &time) == 0);
  return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static inline uint64_t now(void) {
#ifdef CYCLES
  return __builtin_readcyclecounter();
#else
  return nanoseconds(CLOCK_MONOTONIC);
#endif
}

struct filter {
  int is_xfilter;
  size_t size;
  struct sock_filter contents[BPF_MAXINSNS];
};

// A file named *.xfilter holds a bitmap, and any other seccomp-BPF.
static inline void read_filter(const char *path, struct filter *filter) {
  ssize_t size =
      read(open(path, O_RDONLY), filter->contents, sizeof(filter->contents));
  CHECK(size > 0);
  filter->size = size;
  filter->is_xfilter = strstr(path, ".xfilter") != NULL;
}

static inline void install_filter(struct filter *filter) {
  struct sock_fprog program = {filter->size / sizeof(struct sock_filter),
                               filter->contents};
  if (filter->is_xfilter)
    CHECK(prctl(PR_SET_XFILTER, filter->contents, filter->size,
                XFILTER_ACTION_KILL, 0) == 0);
  else
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0);
}

static inline void await_success(pid_t child) {
  int status = 0;
  CHECK(child > 0 && waitpid(child, &status, 0) == child);
  if (status)
    errx(1, "a child ended with status %#x", status);
}

#endif
