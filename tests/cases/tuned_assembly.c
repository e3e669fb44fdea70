// What cryptographic libraries write: a jump past another function's prologue,
// with the stack pointer saved in a register, and a table beside the code whose
// first bytes decode.
// only: x86_64
#include "case.h"

long short_way(void), long_way(void);
__asm__(".text\n"
        ".type short_way, @function\n"
        "short_way: mov %rsp, %r9\n"
        "  mov $1, %eax\n"
        "  jmp 1f\n"
        ".size short_way, . - short_way\n"
        ".type long_way, @function\n"
        "long_way: mov %rsp, %r9\n"
        "  mov $2, %eax\n"
        "1: sub $72, %rsp\n"
        "  lea 2f(%rip), %rcx\n"
        "  movzbl (%rcx), %ecx\n"
        "  add %rcx, %rax\n"
        "  mov %r9, %rsp\n"
        "  ret\n"
        ".size long_way, . - long_way\n"
        // As code: pop %rsp; ret. No instruction begins with 0x61.
        "2: .byte 0x5c, 0xc3, 0x61, 0x61, 0x61, 0x61\n");

int main(void) {
  CHECK(short_way() == 0x5d && getpid() > 0);
  CHECK(long_way() == 0x5e && getuid() == geteuid());
  return 0;
}
