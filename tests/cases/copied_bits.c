// An address that is copied by comparisons alone.
#include "case.h"

static volatile int ones;

static void target(void) { getuid(); }

static NOINLINE uintptr_t copy(uintptr_t from) {
  uintptr_t to = 0;
  for (int bit = 0; bit < 64; bit++) {
    if (from >> bit & 1) {
      to |= (uintptr_t)1 << bit;
      ones++;
    }
  }
  return to;
}

int main(void) {
  ((void (*)(void))copy((uintptr_t)target))();
  puts("done");
}
