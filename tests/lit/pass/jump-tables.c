// A switch goes to its own cases. Without facts it may go anywhere in the function.
// RUN: %cc -O2 -mllvm -aarch64-min-jump-table-entries=4 %s -o %t && %next %t | FileCheck %s
// RUN: %cc -O2 -mllvm -aarch64-min-jump-table-entries=4 -c %s -o %t.o -fsysweir=none && %cc %t.o -o %t.loose
// RUN: %next %t.loose | FileCheck %s --check-prefix=LOOSE

// CHECK: [getpid: getegid geteuid getgid getppid getuid sync]
// LOOSE: [getpid: {{.*}}getpid

#include <unistd.h>

int main(int count, char **words) {
  getpid();
  switch (count) {
  case 1:
    getuid();
    break;
  case 2:
    geteuid();
    break;
  case 3:
    getgid();
    break;
  case 4:
    getegid();
    break;
  case 5:
    sync();
    break;
  case 6:
    words[0][0] = 0;
    break;
  case 7:
  case 9:
  case 11:
    words[1][0] = 0;
    break;
  default:
    break;
  }
  getppid();
  for (int i = 0; i < count; i++)
    words[i] = 0;
  return 0;
}
