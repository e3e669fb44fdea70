// Once a variable's address is handed on, any pointer in memory may end up in it.
// RUN: %cc -O2 %s -o %t && %next %t | FileCheck %s

// CHECK: [sync: {{.*}}getgid {{.*}}getuid

#include <unistd.h>

static unsigned (*variable)(void) = getuid;
unsigned (**volatile alias)(void);

int main(void) {
  alias = &variable;
  *alias = getgid;
  sync();
  return variable() + 1;
}
