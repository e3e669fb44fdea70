// A fast timer lands on any thread at any instruction, with nested handlers,
// an alternate stack and restarts.
// flags: -O2 -fsysweir=origin
#include "case.h"
#include <stdatomic.h>
#include <sys/time.h>

static atomic_int ticks, nested;
static int ends[2];

static void inner(int number) {
  getgid();
  nested++;
}

static void tick(int number) {
  int saved = errno;
  if (++ticks % 3 == 0)
    raise(SIGUSR1);
  else if (ticks % 3 == 1)
    getuid();
  errno = saved;
}

static void *work(void *is_reader) {
  stack_t alternate = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
  char byte = 1;
  CHECK(sigaltstack(&alternate, NULL) == 0);
  while (byte) {
    if (is_reader) {
      CHECK(read(ends[0], &byte, 1) == 1);
    } else {
      byte = ticks < 1500;
      free(calloc(1, 1 << 18));
      usleep(100);
      CHECK(write(ends[1], &byte, 1) == 1);
    }
  }
  return NULL;
}

int main(void) {
  sigset_t alarm;
  CHECK(pipe(ends) == 0);
  handle(SIGALRM, tick, SA_RESTART | SA_ONSTACK);
  handle(SIGUSR1, inner, SA_RESTART);
  pthread_t reader = spawn_thread(work, ends),
            writer = spawn_thread(work, NULL);
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  pthread_sigmask(SIG_BLOCK, &alarm, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 700}, {0, 700}}, NULL);
  pthread_join(reader, NULL);
  pthread_join(writer, NULL);
  CHECK(nested > 100);
  puts("done");
}
