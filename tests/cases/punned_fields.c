// A pointer goes in as one field, and comes out as another.
// flags: -O3
#include "case.h"

typedef long (*call)(void);

TARGET(by_cast, SYS_getuid)
TARGET(by_copy, SYS_getgid)
TARGET(by_walk, SYS_geteuid)
TARGET(by_realloc, SYS_getegid)
TARGET(by_packing, SYS_getppid)
TARGET(by_fixed_address, SYS_gettid)
TARGET(by_old_action, SYS_sched_yield)
TARGET(by_raw_action, SYS_getsid)

struct narrow {
  call first;
};
struct wide {
  long numbers[3];
  call last;
};
struct __attribute__((packed)) packed {
  char tag;
  call target;
};

static struct narrow *fixed = (struct narrow *)0x20000000;

// A function each, as the indirect calls of one share their targets.
#define CALLER(name, type, target)                                             \
  NOINLINE long name(type pointer) { return (target)(); }
CALLER(call_cast, struct narrow *, pointer->first)
CALLER(call_copy, struct wide *, pointer->last)
CALLER(call_walked, call *, *pointer)
CALLER(call_moved, struct narrow *, pointer->first)
CALLER(call_packed, struct packed *, pointer->target)
CALLER(call_fixed, struct narrow **, (*pointer)->first)
CALLER(call_old, struct sigaction *, (call)pointer->sa_handler)
CALLER(call_raw, call *, *pointer)

int main(int argc, char **argv) {
  struct wide cast = {.last = by_cast}, copy = {0};
  call_cast((struct narrow *)&cast.last);

  struct narrow original = {by_copy};
  memcpy(&copy.numbers[argc + 2], &original, sizeof(original));
  call_copy(&copy);

  static call many[300] = {[299] = by_walk};
  call *volatile walker = many;
  while (!*walker)
    walker++;
  call_walked(walker);

  struct narrow *small = malloc(sizeof(*small));
  small->first = by_realloc;
  call_moved(realloc(small, 1 << 20));

  struct packed from = {1, by_packing}, to;
  memcpy(&to, &from, sizeof(to));
  call_packed(&to);

  CHECK(mmap((void *)0x20000000, 4096, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
             0) != MAP_FAILED);
  fixed->first = by_fixed_address;
  call_fixed(&fixed);

  struct sigaction old;
  handle(SIGUSR1, (void (*)(int))by_old_action, 0);
  sigaction(SIGUSR1, NULL, &old);
  call_old(&old);

  call raw[4];
  handle(SIGUSR2, (void (*)(int))by_raw_action, 0);
  syscall(SYS_rt_sigaction, SIGUSR2, NULL, raw, 8);
  call_raw(raw);
  puts("done");
}
