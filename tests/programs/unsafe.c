// unsafe none|stack|relro: a write that -fhardened stops.
#include <stdio.h>
#include <string.h>

static const char *const table[] = {"survived"};

// To the protector this is an overrun. Without one it harms nothing, which no
// real overrun can promise.
static __attribute__((noinline)) void change_the_canary(void) {
  char buffer[8];
  __asm__ volatile("" : : "r"(buffer));
#ifdef __x86_64__
  __asm__ volatile("notq %%fs:0x28" : : : "memory");
#else
  extern volatile long __stack_chk_guard;
  __stack_chk_guard = ~__stack_chk_guard;
#endif
}

int main(int argc, char **argv) {
  const char *volatile *volatile entry = (const char *volatile *)table;
  if (!strcmp(argv[1], "stack"))
    change_the_canary();
  if (!strcmp(argv[1], "relro"))
    *entry = *entry;
  puts(*entry);
}
