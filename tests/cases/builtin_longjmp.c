// The compiler's own longjmp, which clang has for x86-64 alone.
// only: x86_64
// warns: enforcing origin without flow
#include "case.h"

static void *buffer[5];

static NOINLINE void jump(void) {
  getuid();
  __builtin_longjmp(buffer, 1);
}

int main(void) {
  if (!__builtin_setjmp(buffer))
    jump();
  getgid();
  puts("done");
}
