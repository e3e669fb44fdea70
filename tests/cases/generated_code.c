// Generated code calls back into C, several times.
// cfi-warns: enforcing flow without cfi, because mprotect is asked for exec
#include "case.h"

typedef void (*callback)(void);

#ifdef __x86_64__
// push %rsi; call *%rdi; pop %rsi; jmp *%rsi
static const uint8_t code[] = {0x56, 0xff, 0xd7, 0x5e, 0xff, 0xe6};
#else
// stp x1, x30, [sp, #-16]!; blr x0; ldp x1, x30, [sp], #16; br x1
const uint32_t code[] = {0xa9bf7be1, 0xd63f0000, 0xa8c17be1, 0xd61f0020};
#endif

static void first(void) { getuid(); }
static void second(void) { getgid(); }

#ifdef __aarch64__
/// Without cfi, its registers are the program's to use.
const uint32_t *borrows_x27(void);
__asm__(".text\n .type borrows_x27, @function\n borrows_x27: mov x1, x27\n"
        "adrp x27, code\n add x0, x27, :lo12:code\n mov x27, x1\n ret\n"
        ".size borrows_x27, . - borrows_x27");
#endif

int main(void) {
#ifdef __aarch64__
  CHECK(borrows_x27() == code);
#endif
  char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof(code));
  CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
  __builtin___clear_cache(page, page + sizeof(code));
  ((void (*)(callback, callback))page)(first, second);
  getppid();
  CHECK(write(1, "done\n", 5) == 5);
  _exit(0);
}
