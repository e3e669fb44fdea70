// A server that has long been serving does again what start-up did, or has it
// done by a thread, a handler or a jump buffer from that time.
//
// runs: reload worker exec longjmp handler setuid exit cancel
#include "case.h"
#include <poll.h>
#include <semaphore.h>
#include <sys/socket.h>
#include <sys/stat.h>

static sigjmp_buf restart;
static sem_t served;
static char **words;

static int wants(const char *what) { return strcmp(words[1], what) == 0; }

NOINLINE static void serve(void) {
  for (int request = 0; request < 3; request++) {
    poll(NULL, 0, 1);
    accept(-1, NULL, NULL);
  }
}

// Each way back has a call of its own, so that no other keeps it allowed.
NOINLINE static void configure(void) { CHECK(bind(-1, NULL, 0) < 0); }
static void on_hangup(int number) { listen(-1, 0); }
static void at_end(void) { CHECK(connect(-1, NULL, 0) < 0); }
static void on_cancel(void *unused) { recv(-1, NULL, 0, 0); }

static void *old_thread(void *unused) {
  pthread_cleanup_push(on_cancel, NULL);
  while (sem_wait(&served))
    ;
  pthread_cleanup_pop(0);
  if (wants("setuid"))
    CHECK(setgid(1000) == 0 && setuid(1000) == 0);
  if (wants("exit"))
    exit(0);
  return NULL;
}

/// It never returns, so nothing of start-up follows it.
NOINLINE static void work(pthread_t other) {
  CHECK(syscall(SYS_getsid, 0) >= 0);
  serve();
  if (wants("handler"))
    raise(SIGHUP);
  if (wants("cancel"))
    pthread_cancel(other);
  else
    sem_post(&served);
  pthread_join(other, NULL);
  serve();
  printf("done as %d\n", getuid());
  exit(0);
}

NOINLINE static void supervise(void) {
  static int turns;
  CHECK(syscall(SYS_getpgid, 0) >= 0);
  serve();
  if (wants("longjmp") && !turns++)
    siglongjmp(restart, 1);
  if (wants("exec"))
    CHECK(execl(words[0], words[0], "again", NULL) == 0);
}

int main(int argc, char **argv) {
  words = argv;
  CHECK(chmod("", 0) < 0 && sem_init(&served, 0, 0) == 0);
  handle(SIGHUP, on_hangup, 0);
  atexit(at_end);
  if (sigsetjmp(restart, 1))
    CHECK(socket(AF_UNIX, SOCK_DGRAM, 0) >= 0);
  for (int left = wants("reload") || wants("worker") ? 3 : 1; left; left--) {
    configure();
    supervise();
    pid_t worker = wants("worker") ? fork() : 1;
    if (worker == 0)
      work(spawn_thread(old_thread, NULL));
    CHECK(worker == 1 || status_of(worker) == 0);
  }
  work(spawn_thread(old_thread, NULL));
}
