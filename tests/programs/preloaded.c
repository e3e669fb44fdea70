// A library that says whether it got to make the call that the narrow set
// lacks.
#include "../cases/case.h"

__attribute__((constructor)) static void intrude(void) {
  dprintf(1, "preloaded-%s\n", syscall(SYS_getsid, 0) < 0 ? "narrow" : "wide");
}
