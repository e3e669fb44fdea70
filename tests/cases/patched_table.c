// A const table is made writable, and gets another function.
// flags: -O2 -static -fno-pie
#include "case.h"

typedef long (*function)(void);

TARGET(first, SYS_getuid)
TARGET(second, SYS_getgid)
TARGET(replacement, SYS_geteuid)

static const function table[] = {first, second};
static volatile int chosen = 1;

static NOINLINE void replace(const function *place, function by) {
  PROTECT(place, sizeof(*place), PROT_READ | PROT_WRITE);
  *(volatile function *)place = by;
}

int main(void) {
  replace(&table[chosen], replacement);
  getppid();
  table[chosen]();
  puts("done");
}
