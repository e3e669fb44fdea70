// Assembly hands a number back in a register that a callee should keep.
// warns: takes its system call number at run time
#include "case.h"

long ask(void);
#ifdef __x86_64__
__asm__(".text\n choose: mov $110, %ebx\n ret\n"
        "ask: push %rbx\n mov $102, %ebx\n call choose\n mov %ebx, %eax\n"
        "syscall\n pop %rbx\n ret");
#else
__asm__(".text\n choose: mov x19, #173\n ret\n"
        "ask: stp x19, x30, [sp, #-16]!\n mov x19, #174\n bl choose\n"
        "mov x8, x19\n svc #0\n ldp x19, x30, [sp], #16\n ret");
#endif

int main(void) {
  CHECK(ask() > 0);
  puts("done");
}
