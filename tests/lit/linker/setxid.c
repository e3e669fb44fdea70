// libc's setxid site makes the calls that the program asks for, and no others.
// RUN: %cc -O2 %s -o %t 2>&1 | count 0
// RUN: sysembed why %t setgid | FileCheck %s
// RUN: not sysembed why %t setuid

// CHECK: do_setxid makes setgid

#include <unistd.h>

int main(void) { return setgid(1); }
