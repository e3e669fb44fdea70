// SPDX-License-Identifier: MIT
//
// crowd COUNT PROGRAM: runs that many at once, each of which stops itself.
// Prints the KiB that they take in the kernel, and in private pages.

#include "bench.h"
#include <signal.h>

static long kibibytes(const char *name) {
  char text[4096] = {0};
  int refresh = open("/proc/sys/vm/stat_refresh", O_WRONLY);
  int file = open("/proc/meminfo", O_RDONLY);
  CHECK(write(refresh, "1", 1) == 1 && read(file, text, sizeof(text) - 1) > 0);
  close(refresh);
  close(file);
  const char *line = strstr(text, name);
  CHECK(line);
  return strtol(line + strlen(name), NULL, 10);
}

static long in_kernel(void) {
  return kibibytes("SUnreclaim:") + kibibytes("VmallocUsed:");
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  long count = strtol(argv[1], NULL, 10);
  long kernel = in_kernel(), pages = kibibytes("AnonPages:");
  for (long i = 0; i < count; i++) {
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      execv(argv[2], argv + 2);
      err(1, "%s", argv[2]);
    }
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
  }
  // Until the kernel has freed what the forks and execs left behind.
  sleep(1);
  printf("%ld %ld\n", in_kernel() - kernel, kibibytes("AnonPages:") - pages);
}
