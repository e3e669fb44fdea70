// A program that knows what its own file asks for, and fails with less.
//
//   subject                    check once, in a handler and in a thread
//   subject stop               stop first, until faults are no longer injected
//   subject ROUNDS PROGRAM...  fork and exec those, among threads and signals
#include "stress.h"
#include <sys/time.h>

#ifndef NUMBER
#define NUMBER 0
#define LAYERS "none"
#endif

static _Atomic int signals;
static _Atomic bool is_done;
static int rounds, program_count;
static char **programs;

static void check_own_confinement(void) {
  CHECK(status_has("Sysweir:\t" LAYERS "\n"));
  CHECK(NUMBER == 0 || has_filters_of(NUMBER));
}

static void on_signal(int number) {
  int saved = errno;
  CHECK(NUMBER == 0 || has_filters_of(NUMBER));
  signals++;
  errno = saved;
}

static void *check_in_thread(void *unused) {
  raise(SIGURG);
  check_own_confinement();
  return NULL;
}

static void *execute_from_thread(void *program) {
  execute(program, NULL);
  _exit(CASE_BROKEN);
}

static NOINLINE pid_t start_round(int round) {
  char *program = programs[round / 3 % program_count];
  pid_t child;
  if (round % 3 == 0) {
    // NOLINTNEXTLINE(*vfork): it is one of the ways under test.
    if (!(child = vfork())) {
      execl(program, program, NULL);
      _exit(CASE_BROKEN);
    }
  } else if (!(child = fork())) {
    raise(SIGURG);
    if (round % 3 == 1)
      execute_from_thread(program);
    pthread_join(spawn_thread(execute_from_thread, program), NULL);
  }
  return child;
}

static void *keep_checking(void *unused) {
  for (; !is_done; usleep(100000))
    check_own_confinement();
  return NULL;
}

static void run_rounds(void) {
  handle(SIGALRM, on_signal, SA_RESTART);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 50000}, {0, 50000}}, NULL);
  pthread_t other = spawn_thread(keep_checking, NULL);
  for (int round = 0; round < rounds; round++) {
    pid_t child = start_round(round);
    CHECK(child > 0 && kill(child, SIGURG) == 0);
    CHECK(has_passed(status_of(child)));
  }
  is_done = true;
  pthread_join(other, NULL);
  printf("%d rounds, %d signals\n", rounds, signals);
}

int main(int argc, char **argv) {
  if (argc == 2)
    kill(getpid(), SIGSTOP);
  handle(SIGURG, on_signal, SA_RESTART);
  if (argc > 2) {
    rounds = (int)strtol(argv[1], NULL, 10);
    programs = argv + 2;
    program_count = argc - 2;
    run_rounds();
    return 0;
  }
  pthread_join(spawn_thread(check_in_thread, NULL), NULL);
  CHECK(signals > 0);
  return PASSED + NUMBER + HAS_LAUNCHERS_FILTERS * has_filters_of(LAUNCHER) +
         HAS_MANUAL_FILTER * has_manual_filter();
}
