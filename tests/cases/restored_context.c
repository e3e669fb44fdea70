// A handler goes back to the registers that an earlier signal saved.
// warns: enforcing origin without flow, because on_fault changes the stack
#include "case.h"

static volatile int faults;

static void on_fault(int number, siginfo_t *info, void *context) {
  static mcontext_t earlier;
  PC(context) += ILLEGAL_SIZE;
  if (++faults == 1)
    earlier = SAVED(context);
  else
    SAVED(context) = earlier;
}

int main(void) {
  handle_with_context(SIGILL, on_fault);
  __asm__ volatile(ILLEGAL);
  getuid();
  if (faults == 1) {
    getgid();
    __asm__ volatile(ILLEGAL);
    CHECK(!"reached");
  }
  puts("done");
}
