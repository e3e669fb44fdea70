// Numbers that pass through wrappers, tables and conditions. All are resolved.
// flags: -Oz
// flags: -O1 -static -fno-pie
// flags: -O2 -flto
#include "case.h"

static const int plain[] = {SYS_getpid, SYS_getuid, SYS_getgid};
static const struct {
  const char *name;
  short number;
} named[] = {{"euid", SYS_geteuid}, {"egid", SYS_getegid}, {"tid", SYS_gettid}};

static NOINLINE long inner(int ignored, long number) {
  return syscall(number) + ignored;
}

static NOINLINE long outer(int number) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return inner(0, number) + (now.tv_sec < 0);
}

static NOINLINE long recursive(int depth, int number) {
  return depth ? recursive(depth - 1, number) + getpid() : outer(number);
}

static NOINLINE long chosen(int which) {
  int number = SYS_getpid;
  switch (which) {
  case 1:
    number = SYS_sched_yield;
    break;
  case 2:
    number = SYS_getppid;
    break;
  case 3:
    number = SYS_gettid;
    break;
  default:
    break;
  }
  return syscall(number);
}

int main(int argc, char **argv) {
  long (*volatile through)(int) = outer;
  CHECK(outer(SYS_getppid) == getppid() && recursive(argc + 2, SYS_getuid) > 0);
  CHECK(through(SYS_sched_yield) == 0);
  for (int i = argc - 1; i < 3; i++) {
    CHECK(outer(plain[i]) >= 0 && syscall(named[i].number) >= 0 &&
          named[i].name[0]);
    CHECK(syscall(i & 1 ? SYS_getuid : SYS_getgid) == 0 &&
          syscall(i > 1 ? SYS_geteuid : SYS_getegid) == 0);
    CHECK(chosen(i) >= 0 && chosen(i + 1) >= 0);
  }
  puts("done");
}
