// At -O0 a number lives in a stack slot. It survives a call only if its address
// is never taken.
// RUN: %cc -O0 %s -o %t 2>&1 | count 0
// RUN: %next %t | FileCheck %s
// RUN: %cc -O0 %s -o %t -DLEAK 2>&1 | FileCheck %s --check-prefix=LEAK

// CHECK: [sync: getuid]
// LEAK: warning: sysweir: syscall+0x{{.*}} takes its system call number at run time

#include <sys/syscall.h>
#include <unistd.h>

void change(long *number) {
  *number = SYS_getgid;
  sync();
}

int main(void) {
  long number = SYS_getuid, other = 0;
#ifdef LEAK
  change(&number);
#else
  change(&other);
#endif
  return syscall(number);
}
