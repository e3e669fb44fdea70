// Correct programs that the analysis cannot follow. A macro chooses one.
#include "../cases/callbacks.h"

static __attribute__((unused)) void *generate(const void *bytes, size_t size) {
  // Not a constant, as in a runtime that has one function for all its mappings.
  static volatile int rights = PROT_READ | PROT_WRITE | PROT_EXEC;
  char *page = mmap(NULL, 4096, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, bytes, size);
  __builtin___clear_cache(page, page + size);
  return page;
}

#ifdef __x86_64__
static const uint8_t makes_call[] = {0x89, 0xf8, 0x0f, 0x05, 0xc3};
static const uint8_t switches[] = {0x55, 0x48, 0x89, 0x27, 0x48,
                                   0x89, 0xf4, 0x5d, 0xc3};
#else
static const uint32_t makes_call[] = {0xaa0003e8, 0xd4000001, 0xd65f03c0};
static const uint32_t switches[] = {0xa9bf7bfd, 0x910003e2, 0xf9000002,
                                    0x9100003f, 0xa8c17bfd, 0xd65f03c0};
#endif

static __attribute__((noreturn)) void done(void) {
  _exit(write(1, "done\n", 5) != 5);
}

#if defined(GENERATED_CALLS)
int main(void) {
  long (*call)(long) = generate(makes_call, sizeof(makes_call));
  CHECK(call(SYS_getuid) == 0 && call(SYS_getppid) > 0);
  getgid();
  CHECK(call(SYS_geteuid) == 0);
  done();
}

#elif defined(GENERATED_SWITCH)
static void (*volatile switch_to)(void **, void *);
static void *ours, *theirs;

static void coroutine(void) {
  getuid();
  switch_to(&theirs, ours);
  getgid();
  done();
}

int main(void) {
  static _Alignas(16) void *stack[4096];
  switch_to = generate(switches, sizeof(switches));
  theirs = &stack[COUNT(stack) - 9 + sizeof(*switches) / 4];
  ((void **)theirs)[1] = (void *)coroutine;
  switch_to(&ours, theirs);
  getppid();
  switch_to(&ours, theirs);
  _exit(CASE_BROKEN);
}

#elif defined(REPLACED_FRAME)
static volatile int faults;

static void on_fault(int number, siginfo_t *info, void *context) {
  static void *(*volatile copy)(void *, const void *, size_t) = memcpy;
  static ucontext_t earlier;
  PC(context) += ILLEGAL_SIZE;
  if (++faults == 1)
    copy(&earlier, context, sizeof(earlier));
  else
    copy(context, &earlier, sizeof(earlier));
}

int main(void) {
  handle_with_context(SIGILL, on_fault);
  for (;;) {
    __asm__ volatile(ILLEGAL);
    if (faults == 2)
      done();
  }
}

#elif defined(RETURNED_FRAME)
#include <poll.h>
#include <sys/socket.h>

static jmp_buf suspended;

NOINLINE static void coroutine(void) {
  // What runs meanwhile leaves the part below it alone.
  char gap[8192];
  __asm__ volatile("" : : "r"(gap));
  if (setjmp(suspended)) {
    CHECK(listen(-1, 0) < 0);
    done();
  }
}

int main(void) {
  coroutine();
  getppid();
  for (volatile int turn = 0;; turn++) {
    poll(NULL, 0, 0);
    if (turn == 2)
      longjmp(suspended, 1);
  }
}

#elif defined(CALLBACKS)
int main(void) { call_back_from(generate(code, sizeof(code))); }

#elif defined(TRACED)
NOINLINE void elsewhere(void) {
  getppid();
  done();
}

int main(int argc, char **argv) {
  if (argc > 1)
    elsewhere();
  getuid();
#ifdef BREAKPOINT
  __builtin_debugtrap();
#endif
  done();
}

#elif defined(OLD_ABI)
int main(void) {
  long number = 20;
#ifdef __x86_64__
  __asm__ volatile(OLD_ABI : "+a"(number) : : "rcx", "r11");
#endif
  done();
}

#else
int main(void) { return CASE_BROKEN; }
#endif
