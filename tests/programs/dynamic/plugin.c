// Built twice, each with its own CALL.
#include "victim.h"

#ifndef CALL
#define CALL SYS_getrusage
#endif

long help(void), from_the_program(void);
static __thread int visits;

void in_plugin(const char *how, long distance) { misbehave(how, distance); }

long work(void) {
  syscall(CALL, 0, 0, 0);
  return help() + from_the_program() + ++visits;
}

__attribute__((constructor)) static void begin(void) {
  syscall(SYS_getitimer, 0, 0, 0);
}
__attribute__((destructor)) static void end(void) {
  syscall(SYS_sysinfo, NULL);
}
