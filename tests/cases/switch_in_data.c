// Coroutines, whose switch is a constant array that is made executable.
// warns: enforcing origin without flow, because main asks to run its own data
#include "case.h"

// Saves the stack pointer at its first argument, and goes on from its second.
// Its caller saves the other registers.
#ifdef __x86_64__
#define CALLEE_SAVED "rbx", "r12", "r13", "r14", "r15"
static const _Alignas(4096) uint8_t code[4096] = {0x55, 0x48, 0x89, 0x27, 0x48,
                                                  0x89, 0xf4, 0x5d, 0xc3};
#else
#define CALLEE_SAVED "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26"
static const _Alignas(4096) uint32_t code[1024] = {
    0xa9bf7bfd, 0x910003e2, 0xf9000002, 0x9100003f, 0xa8c17bfd, 0xd65f03c0};
#endif

static void (*volatile switch_to)(void **, void *);
static void *ours, *theirs;

static NOINLINE void yield(void **save, void *load) {
  switch_to(save, load);
  __asm__ volatile("" ::: CALLEE_SAVED);
}

static void coroutine(void) {
  for (;;) {
    getuid();
    yield(&theirs, ours);
    getgid();
  }
}

int main(void) {
  static _Alignas(16) void *stack[4096];
  static int turn;
  PROTECT(code, sizeof(code), PROT_READ | PROT_EXEC);
  switch_to = (void *)code;
  theirs = &stack[COUNT(stack) - 8 + sizeof(*code) % 4];
  ((void **)theirs)[1] = (void *)coroutine;
  for (; turn < 3; turn++) {
    yield(&ours, theirs);
    getppid();
  }
  _exit(write(1, "done\n", 5) != 5);
}
