// lateness PROGRAM ARG...: on one CPU, how long a real-time task is kept
// waiting while the program runs. Prints microseconds, and the wait status.
#include "stress.h"
#include <sched.h>

enum { TICK_US = 500 };

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

int main(int argc, char **argv) {
  CHECK(syscall(SYS_sched_setscheduler, 0, SCHED_FIFO | SCHED_RESET_ON_FORK,
                &(struct sched_param){1}) == 0);
  long start = now(), worst = 0;
  pid_t child = fork();
  if (!child) {
    execv(argv[1], argv + 1);
    _exit(CASE_BROKEN);
  }
  int status = 0;
  while (!waitpid(child, &status, WNOHANG)) {
    long before = now();
    usleep(TICK_US);
    long late = now() - before - TICK_US;
    worst = late > worst ? late : worst;
  }
  printf("%ld %ld %d\n", worst, now() - start, status);
}
