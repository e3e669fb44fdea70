// The vDSO makes real system calls, or is absent.
#include "case.h"
#include <sched.h>
#include <sys/time.h>

int main(void) {
  static const clockid_t clocks[] = {CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME_ID,
                                     CLOCK_THREAD_CPUTIME_ID, CLOCK_REALTIME};
  struct timespec now;
  struct timeval day;
  for (size_t i = 0; i < COUNT(clocks); i++) {
    getppid();
    CHECK(clock_gettime(clocks[i], &now) == 0);
    getuid();
    CHECK(clock_getres(clocks[i], &now) == 0);
  }
  CHECK(gettimeofday(&day, NULL) == 0 && time(NULL) >= 0 &&
        sched_getcpu() >= 0);
  puts("done");
}
