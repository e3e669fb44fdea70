// A number that waits in the frame while a loop probes the stack below it.
// always: -fstack-clash-protection
#include "case.h"
#include <sys/syscall.h>

int main(int argc, char **argv) {
  long number = SYS_getuid;
  volatile char *room = __builtin_alloca(argc * 20000);
  room[0] = 0;
  CHECK(syscall(number) == getuid());
  return 0;
}
