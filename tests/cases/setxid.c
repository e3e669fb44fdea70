// libc repeats a change of credentials in every thread, inside a hidden
// handler.
// flags: -O2 -fhardened
#include "case.h"
#include <grp.h>

static int ends[2];

static void *blocked(void *unused) {
  char byte = 0;
  CHECK(read(ends[0], &byte, 1) == 1);
  return (void *)(long)(getuid() + getgid());
}

int main(void) {
  pthread_t threads[3];
  CHECK(pipe(ends) == 0);
  for (size_t i = 0; i < COUNT(threads); i++)
    threads[i] = spawn_thread(blocked, NULL);
  usleep(20000);
  CHECK(setgroups(2, (gid_t[]){5, 6}) == 0 && setegid(7) == 0 &&
        setgid(20) == 0);
  CHECK(setreuid(-1, 0) == 0 && setuid(1000) == 0 && setuid(0) < 0);
  CHECK(write(ends[1], "xxx", 3) == 3);
  for (size_t i = 0; i < COUNT(threads); i++) {
    void *ids = NULL;
    pthread_join(threads[i], &ids);
    CHECK((long)ids == 1020);
  }
  puts("done");
}
