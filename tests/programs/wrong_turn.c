// wrong_turn return|pointer|frame [ADDRESS]: corrupts a return address, a
// function pointer or a signal frame with ADDRESS. main could itself call each
// target at that point, so their system calls are legal and in a legal order.
#define _GNU_SOURCE
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static volatile int is_admin, is_idle, is_broken, *nowhere;
static volatile long resume_at;

NOINLINE void grant(void) { _exit(write(1, "granted\n", 8) != 8); }

NOINLINE void spin(void) {
  for (;;)
    is_idle = 1;
}

NOINLINE void crash(void) { *nowhere = 0; }

/// A handler begins in a good state, whatever came before.
static void on_signal(int number, siginfo_t *info, void *context) {
#ifdef __aarch64__
  // As a wild write would: an edit that the link can see costs flow.
  static volatile size_t pc = offsetof(ucontext_t, uc_mcontext.pc);
  if (resume_at)
    *(long *)((char *)context + pc) = resume_at;
#endif
  if (number == SIGSEGV)
    grant();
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
  long address = argc > 2 ? strtol(argv[2], NULL, 0) : 0;
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &action, NULL);
  sigaction(SIGUSR1, &action, NULL);
  alarm(2);
  if (!strcmp(argv[1], "frame")) {
    resume_at = address;
    raise(SIGUSR1);
  }
  overflow(!strcmp(argv[1], "return"), address);
  if (is_broken)
    crash();
  if (is_admin)
    grant();
  if (is_idle)
    spin();
  answer();
}
