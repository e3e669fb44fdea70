// --wrap redirects a function's symbol, but not the local alias that its own file calls.
// RUN: %cc -O2 -fPIC -fno-semantic-interposition -c %s -o %t.library.o -DLIBRARY
// RUN: %cc -O2 %s %t.library.o -Wl,--wrap=apply -o %t && %next %t | FileCheck %s

// CHECK: [sync: getuid]

#include <unistd.h>

void apply(unsigned (*target)(void));
void library(void);

#ifdef LIBRARY
static unsigned (*volatile hook)(void) = getuid;

__attribute__((noinline)) void apply(unsigned (*target)(void)) {
  sync();
  target();
}

void library(void) { apply(hook); }
#else
void __wrap_apply(unsigned (*target)(void)) { getgid(); }

int main(void) {
  apply(0);
  library();
}
#endif
