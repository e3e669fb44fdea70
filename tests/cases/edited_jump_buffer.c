// Coroutines from setjmp, whose stack and program counter are then replaced.
// warns: enforcing origin without flow, because main stores into a jmp_buf
#include "case.h"

#ifdef __x86_64__
enum { STACK_WORD = 6, PC_WORD = 7, RETURN_ADDRESSES = 1 };
#else
enum { STACK_WORD = 13, PC_WORD = 11, RETURN_ADDRESSES = 0 };
#endif

static jmp_buf ours, theirs;

static void coroutine(void) {
  for (;;) {
    getuid();
    if (!setjmp(theirs))
      longjmp(ours, 1);
    getgid();
  }
}

int main(void) {
  static _Alignas(16) long stack[4096];
  static int turn;
  setjmp(theirs);
  unsigned long *words = (unsigned long *)theirs;
  words[STACK_WORD] = (uintptr_t)&stack[COUNT(stack) - RETURN_ADDRESSES];
  words[PC_WORD] = (uintptr_t)coroutine;
  for (; turn < 3; turn++) {
    if (!setjmp(ours))
      longjmp(theirs, 1);
    getppid();
  }
  puts("done");
}
