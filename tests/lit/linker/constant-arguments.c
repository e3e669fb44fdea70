// A callee makes only the calls that its caller's constants lead to.
// RUN: %cc -O2 %s -o %t && %next %t | FileCheck %s --implicit-check-not=getegid
// RUN: %cc -O0 %s -o %t && %next %t | FileCheck %s --implicit-check-not=getegid

// CHECK-DAG: [sync: getuid]
// CHECK-DAG: [getuid: getgid]
// An address is no constant, as the program may be loaded anywhere.
// CHECK-DAG: [getgid: geteuid getppid]

#include <stdint.h>
#include <unistd.h>

__attribute__((noinline)) void choose(int which) {
  if (which == 1)
    getuid();
  else if (which & 8)
    getgid();
  else
    getegid();
}

__attribute__((noinline)) void pass_on(int which) { choose(which + 1); }

__attribute__((noinline)) void by_address(uintptr_t address) {
  if (address < 0x10000000)
    geteuid();
  else
    getppid();
}

int main(void) {
  sync();
  choose(1);
  pass_on(7);
  by_address((uintptr_t) "text");
}
