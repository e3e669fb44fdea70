// A number that is known only at run time opens its site.
// warns: syscall+0x
#include "case.h"

int main(void) {
  char text[16];
  snprintf(text, sizeof(text), "%d", SYS_getppid);
  CHECK(syscall(strtol(text, NULL, 10)) > 0);
  CHECK(syscall(SYS_getuid) == 0);
  puts("done");
}
