// SPDX-License-Identifier: MIT
//
// calls [FILTER]: the cost of one getppid, averaged over SITES instructions.
// With ARGUMENTS, that of a getpriority with so many of its two constant.

#include "bench.h"

#ifndef SITES
#define SITES 1
#endif
#define TEXT(value) #value
#define REPEATED(count, code) ".rept " TEXT(count) "\n" code "\n.endr"

// AArch64 draws a stack offset for each call, from a batch that lasts for 48.
enum {
  ROUNDS = 10,
  TURNS = SITES < 1000    ? 1200 / SITES
          : SITES == 1000 ? 6
                          : 1
};

static inline void call_from_each_site(void) {
#ifdef ARGUMENTS
  static volatile long unknown = -1;
  syscall(SYS_getpriority, ARGUMENTS > 0 ? -1 : unknown,
          ARGUMENTS > 1 ? -1 : unknown);
#elif defined(__x86_64__)
  __asm__ volatile(REPEATED(SITES, "mov %0, %%eax; syscall")::"i"(SYS_getppid)
                   : "rax", "rcx", "r11");
#else
  __asm__ volatile(REPEATED(SITES, "mov x8, %0; svc 0")::"i"(SYS_getppid)
                   : "x0", "x8");
#endif
}

int main(int argc, char **argv) {
  static struct filter filter;
  if (argc > 1) {
    read_filter(argv[1], &filter);
    install_filter(&filter);
  }

  // The best round is one that no timer tick fell into.
  uint64_t best = UINT64_MAX;
  for (int round = 0; round < ROUNDS; round++) {
    uint64_t start = now();
#pragma nounroll
    for (int turn = 0; turn < TURNS; turn++)
      call_from_each_site();
    uint64_t spent = now() - start;
    best = spent < best ? spent : best;
  }
  printf("%.2f\n", (double)best / (TURNS * SITES));
}
