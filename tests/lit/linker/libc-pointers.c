// What libc calls through its own pointers is apart from the program's pool.
// RUN: %cc -O2 %s -o %t && %next %t | FileCheck %s
// A program that may read handlers back from the kernel may call them.
// RUN: %cc -O2 -DBYPASS %s -o %t && %next %t | FileCheck %s --check-prefix=BYPASS

// CHECK-DAG: [sync: getuid umask]
// CHECK-DAG: [umask: {{(futex )?}}getppid ioctl writev]
// CHECK-DAG: [getppid: clock_gettime getpgid]
// CHECK-DAG: [getgid: rt_sigreturn]
// BYPASS: [sync: getgid getuid

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void at_exit(void) { geteuid(); }
static void handler(int signal) { getgid(); }
static void *thread(void *argument) { return (void *)(long)getegid(); }

int main(int count, char **words) {
  pthread_t id;
  struct timespec time;
  unsigned (*volatile *pool)(void) = (void *)words;
  *pool = getuid;
  atexit(at_exit);
  signal(SIGUSR1, handler);
  pthread_create(&id, NULL, thread, NULL);
#ifdef BYPASS
  syscall(SYS_rt_sigaction, SIGUSR1, NULL, words, 8);
#endif
  sync();
  (*pool)();
  umask(0);
  putchar_unlocked('\n');
  getppid();
  clock_gettime(CLOCK_MONOTONIC, &time);
  getpgid(0);
}
