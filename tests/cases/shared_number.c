// A handler, or another thread, writes a number into the frame that uses it.
// runs: handler thread
// warns: takes its system call number at run time
#include "case.h"

static volatile long *volatile mailbox;

static void deliver(int unused) {
  if (mailbox)
    *mailbox = SYS_getppid;
}

static void *keep_delivering(void *unused) {
  for (;; usleep(1000))
    deliver(0);
}

static NOINLINE long await_number(void) {
  volatile long number;
  mailbox = &number;
  number = SYS_getuid;
  while (number == SYS_getuid)
    ;
  mailbox = NULL;
  return syscall(number);
}

int main(int argc, char **argv) {
  handle(SIGALRM, deliver, SA_RESTART);
  if (!strcmp(argv[1], "handler"))
    ualarm(1000, 1000);
  else
    spawn_thread(keep_delivering, NULL);
  CHECK(await_number() > 0);
  puts("done");
}
