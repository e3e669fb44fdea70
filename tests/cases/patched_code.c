// A function is rewritten, so that it makes another call from another place.
// warns: enforcing origin without flow, because it may rewrite victim
// warns: the code that it writes or keeps as data at victim
#include "case.h"

#ifdef __x86_64__
static const uint8_t patch[] = {0x90, 0xb8, SYS_getppid, 0,   0,
                                0,    0x0f, 0x05,        0xc3};
#else
static const uint32_t patch[] = {0xd2800008 | SYS_getppid << 5, 0xd4000001,
                                 0xd65f03c0};
#endif

NOINLINE long victim(void) { return getuid() + getgid(); }

int main(void) {
  long (*volatile call)(void) = victim;
  CHECK(call() == 0);
  PROTECT(victim, sizeof(patch), PROT_READ | PROT_WRITE | PROT_EXEC);
  memcpy((void *)victim, patch, sizeof(patch));
  __builtin___clear_cache((char *)victim, (char *)victim + sizeof(patch));
  CHECK(call() > 0);
  puts("done");
}
