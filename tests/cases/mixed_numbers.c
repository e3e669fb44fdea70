// One site gets a number as a constant, and the same number at run time.
// warns: takes its system call number at run time
#include "case.h"

static volatile long wanted = SYS_getuid;

static void in_handler(int number) {
  syscall(wanted);
  getegid();
}

int main(void) {
  syscall(SYS_getuid);
  getgid();
  getppid();
  syscall(wanted);
  geteuid();
  handle(SIGUSR1, in_handler, 0);
  raise(SIGUSR1);
  puts("done");
}
