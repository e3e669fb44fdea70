// libc's locks wait only in a program that can start a thread.
// RUN: %cc -O2 %s -o %t && %next %t | FileCheck %s --implicit-check-not=futex
// RUN: %cc -O2 -DTHREADS %s -o %t && %next %t | FileCheck %s --check-prefix=THREADS

// CHECK: [sync:
// THREADS: [sync: {{.*}}futex

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *idle(void *argument) { return argument; }

int main(int count, char **words) {
#ifdef THREADS
  pthread_t id;
  pthread_create(&id, NULL, idle, NULL);
#endif
  sync();
  printf("%p %c\n", malloc(count), getchar());
}
