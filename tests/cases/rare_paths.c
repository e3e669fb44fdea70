// Paths in libc that depend on load, or on the kind of descriptor.
// runs: brk realloc mutex terminal pipe closed
#include "case.h"
#include <pty.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long shared;

static void *contend(void *unused) {
  for (int i = 0; i < 100; i++) {
    pthread_mutex_lock(&mutex);
    usleep(10);
    shared++;
    pthread_mutex_unlock(&mutex);
    free(strdup("under the allocator's lock"));
    fputs("", stdout);
  }
  return NULL;
}

int main(int argc, char **argv) {
  const char *how = argv[1];
  int ends[2];
  if (!strcmp(how, "brk")) {
    char *end = (char *)(((uintptr_t)sbrk(0) + 4095) & -4096UL);
    CHECK(mmap(end, 1 << 20, PROT_READ,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
               0) == end);
    for (int i = 0; i < 2000; i++)
      CHECK(strndup(how, 2) && memset(malloc(9000), 0, 1));
  } else if (!strcmp(how, "realloc")) {
    char *volatile block = NULL;
    for (size_t size = 16; size < 200 << 20; size *= 4)
      CHECK(block = realloc(block, size));
    free(realloc(block, 10));
  } else if (!strcmp(how, "mutex")) {
    pthread_t other = spawn_thread(contend, NULL);
    contend(NULL);
    pthread_join(other, NULL);
  } else if (!strcmp(how, "terminal")) {
    CHECK(openpty(&ends[0], &ends[1], NULL, NULL, NULL) == 0 &&
          dup2(ends[1], 1) == 1);
  } else if (!strcmp(how, "pipe")) {
    CHECK(pipe(ends) == 0 && dup2(ends[1], 1) == 1);
  } else {
    close(1);
  }
  printf("%ld\n", shared);
  getuid();
  printf("again\n");
  CHECK((fflush(stdout) != 0) == !strcmp(how, "closed"));
}
