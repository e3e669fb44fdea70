// What the loader does for a library that the program needs from its start.
#include "victim.h"

#ifndef BUILD
#define BUILD 1
#endif

int copied[4] = {BUILD, 2, 3, 4};
static __thread int counter = 40;

void in_library(const char *how, long distance) { misbehave(how, distance); }
int count(void) { return counter += BUILD; }

/// The program has one of its own.
__attribute__((weak)) long interposed(void) { return -1; }
long calls_interposed(void) { return interposed() >= 0; }
long (*const exported_pointer)(void) = interposed;

__asm__(".symver first_version, versioned@ONE\n"
        ".symver second_version, versioned@@TWO");
long first_version(void) { return -1; }
long second_version(void) { return syscall(SYS_getpgid, 0) >= 0; }

#ifdef __GLIBC__
TARGET(chosen, SYS_sched_yield)
static long (*choose(void))(void) { return chosen; }
long indirect(void) __attribute__((ifunc("choose")));
#else
GLOBAL_TARGET(indirect, SYS_sched_yield)
#endif

__attribute__((constructor)) static void begin(void) {
  syscall(SYS_umask, 022);
}
__attribute__((destructor)) static void end(void) { syscall(SYS_times, NULL); }
