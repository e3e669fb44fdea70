// Makes every system call, and checks that exactly those in ALLOWED get past
// its filter. An inherited filter stops those, by their MARK, before they run.
//
// It may be unable to write or exit. So it has no libc, and answers by its
// death: a trap if all agree, and SIGSEGV if not.
#include <errno.h>

#ifndef ALLOWED
#define ALLOWED
#define MARK 0
#endif

enum { FIRST = -8, LAST = 1100 };

static long marked_call(long number) {
#ifdef __x86_64__
  __asm__ volatile("syscall" : "+a"(number) : "D"(MARK) : "rcx", "r11");
  return number;
#else
  register long x0 __asm__("x0") = MARK, x8 __asm__("x8") = number;
  __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8));
  return x0;
#endif
}

void _start(void) {
  static const int allowed[] = {ALLOWED LAST + 1};
  const int *next = allowed;
  for (int number = FIRST; number <= LAST; number++) {
    int is_allowed = number == *next;
    next += is_allowed;
    if (marked_call(number) != (is_allowed ? -EDOM : -ENOSYS))
      *(volatile int *)0 = 0;
  }
  __builtin_trap();
}
