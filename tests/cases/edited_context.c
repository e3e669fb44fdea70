// A handler steps over the faulting instruction, or sends the thread to another
// function, or to a label.
// flags: -O2 -fhardened
#include "case.h"

#ifdef __x86_64__
#define JUMP "jmp"
#else
#define JUMP "b"
#endif

extern const char fixup[];
static volatile int faults;

static void recover(void) {
  getppid();
  _exit(write(1, "done\n", 5) != 5);
}

static void on_fault(int number, siginfo_t *info, void *context) {
  if (++faults == 1)
    PC(context) += ILLEGAL_SIZE;
  else
    PC(context) = faults == 2 ? (long)fixup : (long)recover;
}

int main(void) {
  struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
  sigaction(SIGILL, &action, NULL);
  sigaction(SIGTRAP, &action, NULL);
  __asm__ volatile(ILLEGAL);
  getuid();
  __asm__ goto(ILLEGAL "\n" JUMP " 1f\n .globl fixup\n fixup: " JUMP
                       " %l0\n 1:" :: ::fixed);
  CHECK(!"reached");
fixed:
  getgid();
  __builtin_trap();
}
