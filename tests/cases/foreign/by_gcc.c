// Compiled by gcc, and so without facts: a jump table, a cold part, and
// pointers.
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

long called_by_name(void);
long (*gcc_hook)(void);

static long own_call(void) {
#ifdef __x86_64__
  long result = SYS_sched_yield;
  __asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11");
#else
  register long number __asm__("x8") = SYS_sched_yield;
  register long result __asm__("x0");
  __asm__ volatile("svc #0" : "=r"(result) : "r"(number));
#endif
  return result;
}

static long (*volatile own_pointer)(void) = own_call;

__attribute__((cold, noinline)) static long rarely(void) { return umask(0); }

long gcc_dispatch(int which, long (*callback)(void)) {
  switch (which) {
  case 0:
    return callback() + 1;
  case 1:
    return own_pointer() + 2;
  case 2:
    return gcc_hook();
  case 3:
    return called_by_name() + 3;
  case 4:
    return rarely() + getppid();
  case 5:
    return syscall(SYS_gettid) + 5;
  case 6:
    return own_call() + access("/", F_OK);
  default:
    return 0;
  }
}
