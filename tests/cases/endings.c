// Every way to end.
// runs: return exit quick abort assert smash segv segv-handled thread
// flags: -O2 -fstack-protector-all
#include "case.h"
#include <assert.h>

__attribute__((constructor)) static void construct(void) { getuid(); }
__attribute__((destructor)) static void destruct(void) {
  dprintf(1, "destructor\n");
}
static void at_end(void) { dprintf(1, "at exit %d\n", getppid() > 0); }

static void on_segv(int number) {
  dprintf(1, "handled\n");
  signal(number, SIG_DFL);
}

__attribute__((unused)) static NOINLINE void smash(size_t size) {
  char buffer[16];
  char *volatile target = buffer;
  memset(target, 'x', size);
}

int main(int argc, char **argv) {
  const char *how = argv[1];
  atexit(at_end);
  at_quick_exit(at_end);
  printf("buffered\n");
  if (!strcmp(how, "exit"))
    exit(7);
  if (!strcmp(how, "quick"))
    quick_exit(8);
  if (!strcmp(how, "abort"))
    abort();
  assert(strcmp(how, "assert") != 0);
#ifdef __SSP_ALL__
  if (!strcmp(how, "smash"))
    smash(48);
#endif
  if (!strcmp(how, "segv-handled"))
    handle(SIGSEGV, on_segv, 0);
  if (!strncmp(how, "segv", 4))
    *(volatile int *)mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
                          -1, 0) = 1;
  if (!strcmp(how, "thread"))
    pthread_exit(NULL);
  return 6;
}
