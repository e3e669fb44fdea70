// Deferred and asynchronous cancellation, clean-up handlers, key destructors,
// and detached threads that unmap their own stacks.
// flags: -O2 -fhardened
#include "case.h"
#include <semaphore.h>
#include <stdatomic.h>

enum { BLOCKED, SPINNING, TESTING, MASKED, RACING, KINDS };

static pthread_key_t key;
static atomic_int cleaned, destroyed;
static sem_t ready;

static void clean(void *unused) {
  getuid();
  cleaned++;
}

static void destroy(void *unused) {
  getgid();
  destroyed++;
}

static void *victim(void *kind) {
  pthread_setspecific(key, &key);
  pthread_cleanup_push(clean, NULL);
  if ((long)kind == SPINNING)
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
  // musl's own mode, in which the call fails with ECANCELED.
  if ((long)kind == MASKED)
    pthread_setcancelstate(PTHREAD_CANCEL_MASKED, NULL);
  sem_post(&ready);
  for (;;) {
    getppid();
    if ((long)kind == BLOCKED || (long)kind == MASKED) {
      pause();
      getegid();
      pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    } else if ((long)kind == TESTING) {
      pthread_testcancel();
    } else if ((long)kind == RACING) {
      usleep(1);
    }
  }
  pthread_cleanup_pop(0);
}

static void *detached(void *unused) {
  pthread_detach(pthread_self());
  pthread_setspecific(key, &key);
  return NULL;
}

int main(void) {
  enum { ROUNDS = 20 * KINDS };
  pthread_key_create(&key, destroy);
  sem_init(&ready, 0, 0);
  for (long round = 0; round < ROUNDS; round++) {
    void *result = NULL;
    pthread_t thread = spawn_thread(victim, (void *)(round % KINDS));
    sem_wait(&ready);
    usleep(round % 3 * 1000);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 &&
          result == PTHREAD_CANCELED);
    spawn_thread(detached, NULL);
  }
  while (destroyed < 2 * ROUNDS)
    usleep(1000);
  printf("%d %d\n", cleaned, destroyed);
}
