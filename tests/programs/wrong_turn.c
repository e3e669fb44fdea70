// wrong_turn return|pointer [ADDRESS]: corrupts a return address or a function
// pointer with ADDRESS. main could itself call grant() and spin() at that
// point, so their system calls are legal and in a legal order.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static volatile int is_admin, is_idle;

NOINLINE void grant(void) { _exit(write(1, "granted\n", 8) != 8); }

NOINLINE void spin(void) {
  for (;;)
    is_idle = 1;
}

static void deny(void) { write(1, "denied\n", 7); }
static void (*volatile answer)(void) = deny;

static NOINLINE void overflow(int hits_frame, long value) {
  volatile long *frame = __builtin_frame_address(0);
  if (value)
    *(hits_frame ? &frame[1] : (volatile long *)&answer) = value;
  // So that the return address is taken from the frame.
  strtol("", NULL, 0);
}

int main(int argc, char **argv) {
  alarm(2);
  overflow(!strcmp(argv[1], "return"), argc > 2 ? strtol(argv[2], NULL, 0) : 0);
  if (is_admin)
    grant();
  if (is_idle)
    spin();
  answer();
}
