// Assembly faults, and a handler sets the register that tells of the error. No
// instruction writes that register.
// flags: -O2 -fsysweir=origin
#include "case.h"

long probe(void);
#ifdef __x86_64__
#define STATUS "rsi"
#define SAVED_STATUS(context) SAVED(context).gregs[REG_RSI]
#define PROBE                                                                  \
  "xor %esi, %esi\n" ILLEGAL "\n test %esi, %esi\n jz 1f\n"                    \
  "mov $110, %eax\n syscall\n 1: ret\n"
#else
#define STATUS "x5"
#define SAVED_STATUS(context) SAVED(context).regs[5]
#define PROBE                                                                  \
  "mov x5, #0\n" ILLEGAL "\n cbz x5, 1f\n mov x8, #173\n svc #0\n 1: ret\n"
#endif
__asm__(".text\n .type probe, @function\n probe:" PROBE
        ".size probe, . - probe");

static void on_fault(int number, siginfo_t *info, void *context) {
  PC(context) += ILLEGAL_SIZE;
  SAVED_STATUS(context) = EFAULT;
}

static inline long attempt(void) {
  register long status __asm__(STATUS) = 0;
  __asm__ volatile(ILLEGAL : "+r"(status));
  return status;
}

int main(void) {
  handle_with_context(SIGILL, on_fault);
  CHECK(attempt() ? getegid() == 0 : getuid());
  CHECK(probe() > 0);
  puts("done");
}
