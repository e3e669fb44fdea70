// Work whose calls a static glibc makes in roundabout ways. With an argument,
// it asks for a converter that glibc keeps in a library.
#define _GNU_SOURCE
#include <iconv.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void on_signal(int number) { getppid(); }

static void *wait_for_ever(void *none) {
  for (;;)
    pause();
}

int main(int count, char **words) {
  if (count > 1)
    return iconv_open("ISO-8859-2", "UTF-8") == (iconv_t)-1 ? 3 : 0;

  pthread_t thread;
  signal(SIGUSR1, on_signal);
  raise(SIGUSR1);
  pthread_create(&thread, NULL, wait_for_ever, NULL);
  if (setgid(7) || setuid(7))
    return 1;
  pthread_cancel(thread);
  pthread_join(thread, NULL);
  if (!fork())
    _exit(nanosleep(&(struct timespec){0, 1000}, NULL));
  int status;
  wait(&status);
  printf("%d %d\n", getuid(), status);
}
