// SPDX-License-Identifier: MIT
//
// spawn ROUNDS PROGRAM [ARG...]: the cost of a fork, an exec and all up to the
// exit. Prints that of a first run, then the mean of ROUNDS more.

#include "bench.h"

static uint64_t run(char **command, int output) {
  uint64_t start = now();
  pid_t child = fork();
  if (child == 0) {
    dup2(output, STDOUT_FILENO);
    execv(command[0], command);
    err(1, "%s", command[0]);
  }
  await_success(child);
  return now() - start;
}

int main(int argc, char **argv) {
  int output = open("/dev/null", O_WRONLY | O_CLOEXEC);
  CHECK(argc > 2 && output >= 0);
  long rounds = strtol(argv[1], NULL, 10);
  uint64_t first = run(argv + 2, output), total = 0;
  for (long round = 0; round < rounds; round++)
    total += run(argv + 2, output);
  printf("%lu %lu\n", first, rounds ? total / rounds : first);
}
