// After a call that the compiler knows not to return, control does not run on
// into whatever block comes next.
// RUN: %cc -O2 %s -o %t && %next %t | FileCheck %s

// CHECK: [getuid:]

#include <unistd.h>

int main(int count, char **words) {
  static void (*volatile fatal)(void) __attribute__((noreturn)) = (void *)getuid;
  if (count == 2)
    fatal();
  if (count == 3) {
    getgid();
    fatal();
  }
  return 0;
}
