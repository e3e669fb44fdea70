// races ROUNDS OWN-POLICY SUBJECT: installs that race with fork, exec and
// death.
#include "stress.h"
#include <sched.h>

enum { TRIES = 3, LONGEST_DELAY_US = 60000 };

static const char *subject;
static struct contents policy;

static void dawdle(void) { usleep(random() % LONGEST_DELAY_US); }

static void *filter_and_fork(void *unused) {
  for (int i = 0; i < TRIES; i++) {
    CHECK(install_manual_filter() == 0);
    if (!fork()) {
      CHECK(has_manual_filter());
      _exit(PASSED);
    }
  }
  return NULL;
}

static void *fork_and_confine(void *unused) {
  for (int i = 0; i < TRIES; i++) {
    if (!fork()) {
      CHECK(!has_manual_filter() && install_by_hand(policy) == 0);
      CHECK(status_has("origin\n"));
      execute(subject, NULL);
      _exit(CASE_BROKEN);
    }
  }
  return NULL;
}

/// The exec ends both threads, wherever they are.
static void exec_among_installs(void) {
  spawn_thread(filter_and_fork, NULL);
  spawn_thread(fork_and_confine, NULL);
  CHECK(install_manual_filter() == 0);
  dawdle();
  execute(subject, NULL);
}

static void *fork_and_end(void *unused) {
  if (!fork())
    _exit(PASSED);
  dawdle();
  return NULL;
}

/// It must not succeed while a thread is left that it would not bind.
static void confine_as_a_thread_ends(void) {
  spawn_thread(fork_and_end, NULL);
  while (install_by_hand(policy)) {
    CHECK(errno == EBUSY);
    sched_yield();
  }
  CHECK(status_has("Threads:\t1\n") && status_has("origin\n"));
  execute(subject, NULL);
}

static void only_exec(void) { execute(subject, NULL); }

static pid_t start(void (*body)(void)) {
  long seed = random();
  pid_t child = fork();
  if (!child) {
    srandom(seed);
    body();
    _exit(CASE_BROKEN);
  }
  CHECK(child > 0);
  return child;
}

static void look_at(pid_t process) {
  char path[32];
  snprintf(path, sizeof(path), "/proc/%d/status", process);
  FILE *status = fopen(path, "r");
  CHECK(status && fgetc(status) != EOF && fclose(status) == 0);
}

int main(int argc, char **argv) {
  int processes = 0, killed = 0;
  policy = contents_of(argv[2]);
  subject = argv[3];
  CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1L) == 0);
  for (long round = strtol(argv[1], NULL, 10); round--;) {
    drop_cache_of(subject);
    pid_t filtered = start(exec_among_installs), victim = start(only_exec);
    look_at(start(confine_as_a_thread_ends));
    dawdle();
    kill(victim, SIGKILL);
    look_at(filtered);

    int status = 0;
    for (pid_t child; (child = wait(&status)) > 0; processes++) {
      if (child == victim && status == SIGKILL)
        killed++;
      else
        CHECK(has_passed(status));
      CHECK(child != filtered || (WEXITSTATUS(status) & HAS_MANUAL_FILTER));
    }
  }
  CHECK(killed > 0);
  printf("%d processes, of which %d were killed\n", processes, killed);
}
