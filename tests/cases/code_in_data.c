// Generated code in a static buffer, called by its name or through a variable.
// runs: name variable
// warns: enforcing origin without flow, because main asks to run its own data
// warns: keeps as data at
#include "case.h"

#ifdef __x86_64__
static const uint8_t jump_to_argument[] = {0xff, 0xe7};
#else
static const uint32_t jump_to_argument[] = {0xd61f0000};
#endif

typedef void (*trampoline)(unsigned (*)(void));

static _Alignas(65536) char buffer[65536];
char *next = buffer;

static NOINLINE void by_name(void) {
  ((trampoline)buffer)(getuid);
  getppid();
}

static NOINLINE void by_variable(void) {
  ((trampoline)next)(getgid);
  getppid();
}

int main(int argc, char **argv) {
  memcpy(buffer, jump_to_argument, sizeof(jump_to_argument));
  CHECK(mprotect(buffer, sizeof(buffer), PROT_READ | PROT_EXEC) == 0);
  __builtin___clear_cache(buffer, buffer + sizeof(jump_to_argument));
  if (!strcmp(argv[1], "name"))
    by_name();
  else
    by_variable();
  puts("done");
}
