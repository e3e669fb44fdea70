// Each program here is correct, and must run the same with and without a
// policy, at -O0 and at -O2, and on AArch64 under cfi. Comment lines of the
// form "name: words" say more:
//
//   flags      one more build, with these flags
//   wide       the same, but only in `make test-wide`
//   always     flags for every build
//   runs       arguments, one run for each
//   links      more sources; C goes through gcc
//   library    a source for a shared library, or linked in if it is static
//   strips     how gcc's object is stripped
//   warns      what the link must say; without this it must say nothing
//   cfi-warns  what else it must say under cfi
//   only       the architecture that it is for

#ifndef CASE_H
#define CASE_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

/// Give each a call of its own, so that no other edge can stand in for its own.
#define GLOBAL_TARGET(name, number)                                            \
  NOINLINE long name(void) { return syscall(number, 0, 0, 0); }
#define TARGET(name, number) static GLOBAL_TARGET(name, number)

/// The status by which the harness tells a broken case from a working one.
enum { CASE_BROKEN = 99 };

#define CHECK(condition)                                                       \
  ((condition) ? (void)0                                                       \
               : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition),      \
                  _exit(CASE_BROKEN)))

static inline void handle(int number, void (*handler)(int), int flags) {
  struct sigaction action = {.sa_flags = flags};
  action.sa_handler = handler;
  CHECK(sigaction(number, &action, NULL) == 0);
}

static inline void
handle_with_context(int number, void (*handler)(int, siginfo_t *, void *)) {
  struct sigaction action = {.sa_flags = SA_SIGINFO};
  action.sa_sigaction = handler;
  CHECK(sigaction(number, &action, NULL) == 0);
}

#define SAVED(context) ((ucontext_t *)(context))->uc_mcontext
#ifdef __x86_64__
#define PC(context) SAVED(context).gregs[REG_RIP]
#define ILLEGAL "ud2"
enum { ILLEGAL_SIZE = 2 };
#else
#define PC(context) SAVED(context).pc
#define ILLEGAL "udf #0"
enum { ILLEGAL_SIZE = 4 };
#endif

/// Gives new rights to the pages of an object.
#define PROTECT(address, size, rights)                                         \
  CHECK(mprotect((void *)((uintptr_t)(address) & -4096),                       \
                 ((uintptr_t)(address) & 4095) + (size), rights) == 0)

static inline pthread_t spawn_thread(void *(*body)(void *), void *argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, body, argument) == 0);
  return thread;
}

static inline int status_of(pid_t child) {
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child);
  return status;
}

#endif
