// An annotated field keeps its own targets even after its structure has escaped.
// RUN: %cc -O0 %s -o %t && %next %t | FileCheck %s
// RUN: %cc -O2 %s -o %t && %next %t | FileCheck %s
// RUN: not %cc -DBAD -c %s -o %t.o 2>&1 | FileCheck %s --check-prefix=BAD

// CHECK: [sync: getuid]
// BAD: a private field must be a pointer that is only loaded and stored

#include <unistd.h>

struct pair {
  unsigned (*own)(void) __private_field("pair.own");
  unsigned (*shared)(void);
} pair;

int main(void) {
  pair.own = getuid;
  pair.shared = getgid;
  write(-1, &pair, 0);
  sync();
  pair.own();
#ifdef BAD
  write(-1, &pair.own, 0);
#endif
}
