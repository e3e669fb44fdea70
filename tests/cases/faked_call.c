// A handler makes the thread call a function, which returns to where it was.
// warns: enforcing origin without flow, because on_fault changes the stack
#include "case.h"

TARGET(helper, SYS_getgid)

static void on_fault(int number, siginfo_t *info, void *context) {
#ifdef __x86_64__
  SAVED(context).gregs[REG_RSP] -= 8;
  *(long *)SAVED(context).gregs[REG_RSP] = PC(context) + ILLEGAL_SIZE;
#else
  SAVED(context).regs[30] = PC(context) + ILLEGAL_SIZE;
#endif
  PC(context) = (long)helper;
}

static NOINLINE void interrupted(void) {
  getuid();
  __asm__ volatile(ILLEGAL);
  getppid();
  __asm__ volatile("");
}

int main(void) {
  handle_with_context(SIGILL, on_fault);
  interrupted();
  puts("done");
}
