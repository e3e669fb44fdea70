// What makes libc call the kernel by itself: threads, IDs, signals, unwinding,
// name services, converters and clocks.
#define _GNU_SOURCE
#include <iconv.h>
#include <netdb.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *sleep_forever(void *unused) {
  for (;;)
    sleep(1);
}

static void on_signal(int number) {}

int main(void) {
  pthread_t thread;
  struct timespec used;
  struct addrinfo *addresses;

  pthread_create(&thread, NULL, sleep_forever, NULL);
  printf("setgid %d\n", setgid(getgid()));
  signal(SIGUSR1, on_signal);
  raise(SIGUSR1);
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  free(realloc(malloc(1 << 24), 1 << 26));
  // Where glibc is linked statically, systemd's name service crashes.
  if (getauxval(AT_BASE))
    printf("user %d\n", getpwuid(54321) != NULL);
  printf("host %d\n", getaddrinfo("localhost", "80", NULL, &addresses) == 0);
  printf("converter %d\n", iconv_open("EUC-JP", "UTF-8") != (iconv_t)-1);
  pthread_cancel(thread);
  pthread_join(thread, NULL);
  if (!fork())
    _exit(0);
  wait(NULL);
  puts("done");
  return 0;
}
