// SPDX-License-Identifier: MIT
//
// install FILTER: the cost of installing it, in a process that has none.

#include "bench.h"
#include <sys/mman.h>

enum { ROUNDS = 50 };

int main(int argc, char **argv) {
  static struct filter filter;
  CHECK(argc == 2);
  read_filter(argv[1], &filter);
  uint64_t *best = mmap(NULL, sizeof(*best), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(best != MAP_FAILED);
  *best = UINT64_MAX;

  for (int round = 0; round < ROUNDS; round++) {
    pid_t child = fork();
    if (child == 0) {
      // A child's first use of a page of code is a fault, and no part of this.
      CHECK(mlockall(MCL_CURRENT) == 0 && now());
      uint64_t start = now();
      install_filter(&filter);
      uint64_t spent = now() - start;
      *best = spent < *best ? spent : *best;
      _exit(0);
    }
    await_success(child);
  }
  printf("%lu\n", *best);
}
