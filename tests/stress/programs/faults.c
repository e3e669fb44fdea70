// faults BURST OWN-POLICY SUBJECT OPERATION: tries the operation once for each
// allocation or copy in it, which fails. With a BURST of 1 the next allocation
// from a slab fails too. This program's file has the launcher's filters.
#include "stress.h"

/// Exit statuses, beside a subject's.
enum { FAILED = 1, DONE = 2 };

static struct contents policy;
static const char *subject;

static void put(const char *path, int value) {
  int file = open(path, O_WRONLY);
  CHECK(dprintf(file, "%d", value) > 0 && close(file) == 0);
}

/// Returns what it was.
static int set_in_proc(pid_t process, const char *name, int value) {
  char path[64], old[16] = "";
  snprintf(path, sizeof(path), "/proc/%d/%s", process, name);
  int file = open(path, O_RDONLY);
  CHECK(read(file, old, sizeof(old) - 1) > 0 && close(file) == 0);
  put(path, value);
  return (int)strtol(old, NULL, 10);
}

/// The parent starts the faults at the first call, and ends them at the second.
static void stop(void) { kill(getpid(), SIGSTOP); }

static bool try_exec(void) {
  CHECK(install_manual_filter() == 0 && install_by_hand(policy) == 0);
  stop();
  execute(subject, "stop");
  stop();
  CHECK(has_manual_filter() && status_has("origin\n"));
  return false;
}

static bool try_sequence(void) {
  stop();
  bool done = install_by_hand(policy) == 0;
  stop();
  CHECK(done == status_has("origin\n"));
  return done;
}

static bool try_xfilter(void) {
  stop();
  bool done = install_manual_filter() == 0;
  stop();
  CHECK(done == has_manual_filter());
  return done;
}

static bool try_fork(void) {
  CHECK(install_manual_filter() == 0 && install_by_hand(policy) == 0);
  stop();
  pid_t child = fork();
  if (!child)
    _exit(!has_manual_filter() || !has_filters_of(LAUNCHER));
  stop();
  CHECK(child < 0 || status_of(child) == 0);
  return child > 0;
}

/// The report of a violation allocates too.
static bool try_violation(void) {
  stop();
  bool refused = has_filters_of(LAUNCHER);
  stop();
  CHECK(refused);
  return true;
}

static const struct operation {
  const char *name;
  bool (*attempt)(void);
  bool drops_cache, may_exchange;
} operations[] = {
    {"exec", try_exec, .drops_cache = true},
    {"cached-exec", try_exec},
    {"exchange", try_exec, .may_exchange = true},
    {"sequence", try_sequence},
    {"xfilter", try_xfilter},
    {"fork", try_fork},
    {"violation", try_violation},
};

/// Returns how it ended. Sets `is_past_the_end` if nothing was made to fail.
static int attempt(const struct operation *operation, int nth, int burst,
                   bool *is_past_the_end) {
  if (operation->drops_cache)
    drop_cache_of(subject);
  put("/sys/kernel/debug/failslab/times", 1 + burst);
  pid_t child = fork();
  if (!child) {
    bool done = operation->attempt();
    CHECK(has_filters_of(LAUNCHER));
    _exit(done ? DONE : FAILED);
  }
  int status = 0;
  for (int is_on = 1; waitpid(child, &status, WUNTRACED) && WIFSTOPPED(status);
       is_on = 0) {
    *is_past_the_end = set_in_proc(child, "fail-nth", is_on * nth);
    set_in_proc(child, "make-it-fail", is_on * burst);
    kill(child, SIGCONT);
  }
  return status;
}

int main(int argc, char **argv) {
  const struct operation *operation = operations;
  int burst = argv[1][0] - '0', succeeded = 0, failed = 0, died = 0, status = 0;
  policy = contents_of(argv[2]);
  subject = argv[3];
  while (strcmp(operation->name, argv[4]) != 0)
    operation++;

  bool is_past_the_end = false;
  for (int nth = 1; !is_past_the_end; nth++) {
    status = attempt(operation, nth, burst, &is_past_the_end);
    if (has_passed(status)) {
      CHECK(WEXITSTATUS(status) & HAS_MANUAL_FILTER);
      CHECK(operation->may_exchange ||
            (WEXITSTATUS(status) & HAS_LAUNCHERS_FILTERS));
      succeeded++;
    } else if (WIFSIGNALED(status)) {
      // The kernel's way to fail an exec past its point of no return.
      CHECK(operation->attempt == try_exec && WTERMSIG(status) == SIGSEGV);
      died++;
    } else {
      CHECK(WEXITSTATUS(status) == DONE || WEXITSTATUS(status) == FAILED);
      ++*(WEXITSTATUS(status) == DONE ? &succeeded : &failed);
    }
  }
  CHECK(has_passed(status) || WEXITSTATUS(status) == DONE);
  CHECK(!operation->may_exchange ||
        !(WEXITSTATUS(status) & HAS_LAUNCHERS_FILTERS));
  printf("%d succeeded, %d failed, %d died\n", succeeded, failed, died);
}
