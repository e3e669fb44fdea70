// SPDX-License-Identifier: MIT
//
// Prints the cost of a getppid from libc, and of one from the program's own
// code. With an argument it ends at once.

#include "bench.h"

enum { ROUNDS = 10, CALLS = 1000 };

static __attribute__((noinline)) pid_t own_getppid(void) {
#ifdef __x86_64__
  long result = SYS_getppid;
  __asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11");
#else
  register long number __asm__("x8") = SYS_getppid, result __asm__("x0");
  __asm__ volatile("svc #0" : "=r"(result) : "r"(number));
#endif
  return (pid_t)result;
}

static double cost_of(pid_t (*volatile call)(void)) {
  uint64_t best = UINT64_MAX;
  for (int round = 0; round < ROUNDS; round++) {
    uint64_t start = now();
    for (int i = 0; i < CALLS; i++)
      call();
    uint64_t taken = now() - start;
    best = taken < best ? taken : best;
  }
  return (double)best / CALLS;
}

int main(int argc, char **argv) {
  if (argc == 1)
    printf("%f %f\n", cost_of(getppid), cost_of(own_getppid));
}
