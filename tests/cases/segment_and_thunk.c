// A pointer that counts from GS, and a call through a thunk of the program's
// own.
// only: x86_64
// flags: -O2 -mretpoline-external-thunk
#include "case.h"

enum { ARCH_SET_GS = 0x1001 };

__asm__(".globl __x86_indirect_thunk_r11\n"
        ".type __x86_indirect_thunk_r11, @function\n"
        "__x86_indirect_thunk_r11: jmp *%r11\n"
        ".size __x86_indirect_thunk_r11, . - __x86_indirect_thunk_r11");

struct cpu {
  long number;
  pid_t (*target)(void);
} cpu;

uid_t (*volatile variable)(void) = getuid;

NOINLINE void call_through_segment(struct cpu __seg_gs *own) { own->target(); }
NOINLINE void call_variable(void) { variable(); }

int main(void) {
  cpu.target = getppid;
  CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, &cpu) == 0);
  call_through_segment(NULL);
  call_variable();
  puts("done");
}
