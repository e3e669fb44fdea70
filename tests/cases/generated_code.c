// Generated code calls back into C, several times.
// cfi-warns: enforcing flow without cfi, because mprotect is asked for exec
#include "callbacks.h"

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
  call_back_from(page);
}
