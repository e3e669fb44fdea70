// Coroutines. No order can be derived, so the link falls back to origin.
// warns: enforcing origin without flow
// warns: , because switch_to
#include "case.h"

void switch_to(void **save, void *load);
#ifdef __x86_64__
enum { RETURN_WORD = 6 };
__asm__(".text\n switch_to:\n"
        "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret");
#else
enum { RETURN_WORD = 1 };
__asm__(".text\n switch_to:\n"
        "stp x29, x30, [sp, #-64]!; stp x19, x20, [sp, #16]; stp x21, x22, "
        "[sp, #32]\n"
        "stp x23, x24, [sp, #48]; mov x2, sp; str x2, [x0]; mov sp, x1\n"
        "ldp x23, x24, [sp, #48]; ldp x21, x22, [sp, #32]; ldp x19, x20, [sp, "
        "#16]\n"
        "ldp x29, x30, [sp], #64; ret");
#endif

static void *main_stack, *other_stack;

static void coroutine(void) {
  for (;;) {
    getuid();
    switch_to(&other_stack, main_stack);
    getgid();
  }
}

int main(void) {
  static _Alignas(16) void *stack[4096];
  void **frame = &stack[COUNT(stack) - 8];
  frame[RETURN_WORD] = (void *)coroutine;
  other_stack = frame;
  for (int i = 0; i < 3; i++) {
    switch_to(&main_stack, other_stack);
    getppid();
  }
  puts("done");
}
