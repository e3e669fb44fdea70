// An asm goto may reach its labels by a fault or a patch, with no jump in its bytes.
// RUN: %cc -O2 %s -o %t && %next %t | FileCheck %s

// CHECK: [getpid: getgid getuid]

#include <unistd.h>

int main(void) {
  getpid();
  __asm__ goto("nop" :::: patched);
  return getuid();
patched:
  return getgid() + 1;
}
