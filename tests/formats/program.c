// Prints its own /proc/self/status. It has no libc, so that it is all ours.
#include <asm/unistd.h>

__attribute__((noinline)) static long call(long number, long a, long b,
                                           long c) {
#ifdef __aarch64__
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a;
  register long x1 __asm__("x1") = b, x2 __asm__("x2") = c;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
#else
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c)
                   : "rcx", "r11", "memory");
  return number;
#endif
}

static char text[4096];

static long fetch(long unused) {
  long file = call(__NR_openat, 0, (long)"/proc/self/status", 0);
  return call(__NR_read, file, (long)text, sizeof(text));
}

static long print(long size) { return call(__NR_write, 1, (long)text, size); }

struct {
  long (*first)(long), (*second)(long);
} steps = {fetch, print};

__attribute__((noinline)) static long begin(void) { return steps.first(0); }

void _start(void) {
  call(__NR_exit_group, steps.second(begin()) <= 0, 0, 0);
  __builtin_trap();
}
