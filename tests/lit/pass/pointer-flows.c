// Pointers that stay in parameters, results and plain variables are told apart.
// The indirect calls of one function are not, so each has a function of its own.
// RUN: %cc -O0 %s -o %t && %next %t | FileCheck %s
// RUN: %cc -O2 %s -o %t && %next %t | FileCheck %s
// RUN: %cc -O2 -flto %s -o %t && %next %t | FileCheck %s

// CHECK-DAG: [sync: getuid]
// CHECK-DAG: [getuid: getgid]
// CHECK-DAG: [getgid: getegid geteuid]
// CHECK-DAG: [geteuid: getppid]

#include <unistd.h>

typedef unsigned (*call)(void);

static volatile call variable;
static const call table[] = {geteuid, getegid};

__attribute__((noinline)) void apply(volatile call target) { target(); }
__attribute__((noinline)) void call_variable(void) { variable(); }
__attribute__((noinline)) call choose(int which) { return table[which & 1]; }

int main(int count, char **words) {
  variable = getgid;
  sync();
  apply(getuid);
  call_variable();
  choose(count)();
  getppid();
}
