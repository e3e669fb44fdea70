// Two fields of one structure are told apart, wherever that lives.
// RUN: %cc -O0 %s -o %t && %next %t | FileCheck %s
// RUN: %cc -O2 %s -o %t && %next %t | FileCheck %s
// RUN: %cc -O2 -static -fno-pie %s -o %t && %next %t | FileCheck %s

// CHECK-DAG: [sync: getuid]
// CHECK-DAG: [getuid: getgid]
// CHECK-DAG: [getgid: geteuid]
// CHECK-DAG: [geteuid: getegid]
// CHECK-DAG: [getegid: getppid]
// CHECK-DAG: [getppid: getpid]
// CHECK-DAG: [getpid: umask]

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef unsigned (*call)(void);
struct pair {
  int number;
  call first, second;
};

#define CALLER(name, field)                                                    \
  __attribute__((noinline)) void name(struct pair *pair) { pair->field(); }
CALLER(first_global, first)
CALLER(second_global, second)
CALLER(first_local, first)
CALLER(second_local, second)
CALLER(first_allocated, first)
CALLER(second_allocated, second)

struct pair global = {1, getuid, getgid};

__attribute__((noinline)) void fill(struct pair *pair, call first) {
  pair->first = first;
}

int main(int count, char **words) {
  struct pair local, *allocated = malloc(sizeof(*allocated));
  fill(&local, geteuid);
  local.second = getegid;
  *(volatile call *)&allocated->first = (call)getppid;
  *(volatile call *)&allocated->second = (call)getpid;
  sync();
  first_global(&global);
  second_global(&global);
  first_local(&local);
  second_local(&local);
  first_allocated(allocated);
  second_allocated(allocated);
  umask(0);
  free(allocated);
}
