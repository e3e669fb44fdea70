// Functions that libc starts through code of its own: clone's child, with its
// own memory or the parent's, and the thread that a message queue notifies.
// flags: -O2 -fhardened
#include "case.h"
#include <fcntl.h>
#include <mqueue.h>
#include <sched.h>
#include <semaphore.h>

static sem_t notified;
static char stack[1 << 16] __attribute__((aligned(16)));

static int child(void *status) { return getsid(0) < 0 ? 0 : *(int *)status; }

static void on_message(union sigval unused) {
  getpgid(0);
  sem_post(&notified);
}

int main(void) {
  int status = 7;
  for (int shares = 0; shares < 2; shares++) {
    int flags = SIGCHLD | (shares ? CLONE_VM | CLONE_VFORK : 0);
    pid_t pid = clone(child, stack + sizeof(stack), flags, &status);
    CHECK(pid > 0 && WEXITSTATUS(status_of(pid)) == status);
  }

  mqd_t queue = mq_open("/sysweir-case", O_CREAT | O_RDWR, 0600, NULL);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                           .sigev_notify_function = on_message};
  CHECK(queue >= 0 && !mq_unlink("/sysweir-case") &&
        !sem_init(&notified, 0, 0));
  CHECK(!mq_notify(queue, &event) && !mq_send(queue, "", 1, 0));
  CHECK(!sem_wait(&notified) && sysconf(_SC_SIGSTKSZ) > 0);
  puts("done");
}
