// The least that a dynamic loader does: it starts the program.
#include <elf.h>

__attribute__((used)) static void *entry_of(unsigned long *stack) {
  stack += stack[0] + 2;
  while (*stack++)
    ;
  while (*stack != AT_ENTRY)
    stack += 2;
  return (void *)stack[1];
}

__asm__(".globl _start\n.type _start, %function\n_start:\n"
#ifdef __aarch64__
        "mov x0, sp; bl entry_of; br x0\n"
#else
        "mov %rsp, %rdi; call entry_of; jmp *%rax\n"
#endif
        ".size _start, . - _start");
