// A variable lives in RELRO, which the program leaves writable, or opens again.
// flags: -O2 -fhardened
#include "case.h"

TARGET(before, SYS_getuid)
TARGET(after, SYS_getgid)

__attribute__((section(".data.rel.ro"))) long (*volatile hook)(void) = before;

int main(void) {
  hook();
  getppid();
  PROTECT(&hook, sizeof(hook), PROT_READ | PROT_WRITE);
  hook = after;
  hook();
  puts("done");
}
