// Indirect calls made by overwriting a return address.
// only: x86_64
// always: -mretpoline
// warns: enforcing origin without flow, because __llvm_retpoline
#include "case.h"

static long target(void) { return getuid(); }

int main(void) {
  long (*volatile pointer)(void) = target;
  pointer();
  getgid();
  puts("done");
}
