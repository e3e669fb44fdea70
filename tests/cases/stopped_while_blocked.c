// Stopped and continued, or traced, while blocked.
// flags: -O2 -fsysweir=origin
#include "case.h"
#include <linux/futex.h>
#include <poll.h>
#include <sys/ptrace.h>

static int ends[2];

static long block(int how) {
  struct timespec delay = {0, 200000000};
  int word = 0;
  switch (how) {
  case 0:
    return nanosleep(&delay, NULL);
  case 1:
    return poll(NULL, 0, 200);
  case 2:
    return syscall(SYS_futex, &word, FUTEX_WAIT, 0, &delay) < 0 &&
           errno != ETIMEDOUT;
  default:
    return read(ends[0], &word, 1) != 1;
  }
}

static void disturb(pid_t child, int by_tracing) {
  siginfo_t info;
  usleep(20000);
  if (by_tracing && (ptrace(PTRACE_SEIZE, child, 0, 0) ||
                     ptrace(PTRACE_INTERRUPT, child, 0, 0)))
    return;
  if (!by_tracing)
    kill(child, SIGSTOP);
  waitid(P_PID, child, &info, WSTOPPED | WEXITED | WNOWAIT);
  if (by_tracing)
    ptrace(PTRACE_DETACH, child, 0, 0);
  else
    kill(child, SIGCONT);
}

int main(void) {
  CHECK(pipe(ends) == 0);
  for (int round = 0; round < 8; round++) {
    pid_t child = fork();
    if (!child)
      _exit(block(round / 2) != 0);
    disturb(child, round % 2);
    disturb(child, round % 2);
    CHECK(round / 2 < 3 || write(ends[1], "x", 1) == 1);
    CHECK(status_of(child) == 0);
  }
  puts("done");
}
