// An absolute jump table points at the first instruction of an asm statement.
// RUN: %cc -O2 -static -fno-pie %s -o %t -Wl,--fatal-warnings
// RUN: %next %t | FileCheck %s

// CHECK: [getpid: getegid geteuid getgid getppid getuid]

#include <sys/syscall.h>
#include <unistd.h>

#define CALL(number) __asm__ volatile("mov %0, %%eax; syscall" : : "i"(number) : "rax", "rcx", "r11")

int main(int count, char **words) {
  syscall(SYS_getpid);
  switch (count) {
  case 1:
    CALL(SYS_getuid);
    break;
  case 2:
    CALL(SYS_geteuid);
    break;
  case 3:
    CALL(SYS_getgid);
    break;
  case 4:
    CALL(SYS_getegid);
    break;
  default:
    break;
  }
  return syscall(SYS_getppid);
}
