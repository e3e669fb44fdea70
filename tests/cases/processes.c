// Every way to start a process, from a parent with threads.
// flags: -O2 -fhardened
#include "case.h"
#include <spawn.h>

static void *busy(void *unused) {
  for (;;)
    usleep(1000);
}

static void before_fork(void) { getuid(); }
static void in_child(void) { getgid(); }

static int spawn(const char *path) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  pid_t child = 0;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 7, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, 7, 2);
  posix_spawn_file_actions_addclose(&actions, 7);
  posix_spawn_file_actions_addchdir_np(&actions, "/");
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_RESETIDS);
  int error = posix_spawnp(&child, path, &actions, &attributes,
                           (char *[]){"sh", "-c", "exit 3", NULL}, environ);
  return error ? -error : WEXITSTATUS(status_of(child));
}

int main(void) {
  char line[32] = "";
  int ends[2];
  spawn_thread(busy, NULL);
  pthread_atfork(before_fork, NULL, in_child);

  pid_t child = fork();
  if (!child) {
    execl("/no/such/file", "x", NULL);
    _exit(errno);
  }
  CHECK(WEXITSTATUS(status_of(child)) == ENOENT);

  child = vfork();
  if (!child) {
    execl("/bin/sh", "sh", "-c", "exit 4", NULL);
    _exit(1);
  }
  CHECK(WEXITSTATUS(status_of(child)) == 4);
  CHECK(spawn("sh") == 3 && spawn("/no/such/file") == -ENOENT);
  CHECK(WEXITSTATUS(system("exit 5")) == 5);

  FILE *output = popen("echo piped", "r");
  CHECK(fgets(line, sizeof(line), output) && pclose(output) == 0);

  CHECK(pipe(ends) == 0);
  child = fork();
  if (!child)
    _exit(daemon(0, 0) || write(ends[1], "d", 1) != 1);
  close(ends[1]);
  CHECK(status_of(child) == 0 && read(ends[0], line, 1) == 1);
  printf("%s", line);
}
