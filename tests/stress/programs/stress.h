// How a process finds out what binds it, and says so in its exit status.

#ifndef STRESS_H
#define STRESS_H

#include "../../cases/case.h"
#include <linux/sysweir.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/stat.h>

/// Subject 0 has no policy. Each of the others, and the launcher, has filters
/// that refuse calls of its own.
enum { SUBJECTS = 3, LAUNCHER = SUBJECTS };

/// A subject that has found all that its file asks for exits with its number
/// and these.
enum { PASSED = 16, HAS_LAUNCHERS_FILTERS = 4, HAS_MANUAL_FILTER = 8 };

static inline bool has_filters_of(int owner) {
  // The seccomp-BPF looks at the first argument, and the xfilter at the number.
  if (syscall(SYS_getsid, -owner) >= 0 || errno != EDOM)
    return false;
  return (owner == 1   ? syscall(SYS_getuid)
          : owner == 2 ? syscall(SYS_geteuid)
                       : syscall(SYS_getgid)) < 0;
}

static inline bool has_manual_filter(void) { return syscall(SYS_getegid) < 0; }

static inline int install_manual_filter(void) {
  unsigned char allowed[XFILTER_NUMBERS / 8];
  memset(allowed, 0xff, sizeof(allowed));
  allowed[SYS_getegid / 8] &= ~(1 << SYS_getegid % 8);
  return prctl(PR_SET_XFILTER, allowed, sizeof(allowed),
               (long)XFILTER_ACTION_ERRNO, 0L);
}

static inline bool status_has(const char *text) {
  char status[4096] = "";
  int file = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
  CHECK(read(file, status, sizeof(status) - 1) > 0 && close(file) == 0);
  return strstr(status, text);
}

static inline bool has_passed(int status) {
  return WIFEXITED(status) && WEXITSTATUS(status) / PASSED == 1;
}

struct contents {
  char *bytes;
  size_t size;
};

static inline struct contents contents_of(const char *path) {
  struct stat about;
  int file = open(path, O_RDONLY);
  CHECK(fstat(file, &about) == 0);
  struct contents all = {malloc(about.st_size), about.st_size};
  CHECK(read(file, all.bytes, all.size) == about.st_size && close(file) == 0);
  return all;
}

/// Any moment suits origin, which has no state.
static inline long install_by_hand(struct contents policy) {
  return syscall(SYS_syscall_sequence, policy.bytes, policy.size, 0L,
                 (long)SYSWEIR_LAYER_ORIGIN);
}

/// Returns if it cannot be run for another reason than a writer.
static inline void execute(const char *path, const char *argument) {
  do
    execl(path, path, argument, NULL);
  while (errno == ETXTBSY);
}

/// So that the next exec parses its policies again.
static inline void drop_cache_of(const char *path) {
  int file = open(path, O_WRONLY);
  CHECK(file >= 0 && close(file) == 0);
}

#endif
