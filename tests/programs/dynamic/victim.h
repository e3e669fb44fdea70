// What each module of the program can be made to do wrong. The way there is
// hidden from the analysis as a corrupted pointer would be: it comes as input,
// as a distance from the module's own `anchor`.
#include "../../cases/case.h"

static volatile char anchor;

/// The first two are sites of this module. `bare_site` skips the choice of
/// number.
__attribute__((visibility("hidden"))) long own_getsid(void), own_getuid(void),
    with_number(long number, const void *site);
#ifdef __x86_64__
__asm__(".text\n own_getsid: xor %edi, %edi\n mov $124, %eax\n"
        "bare_site: syscall\n ret\n"
        "own_getuid: mov $102, %eax\n syscall\n ret\n"
        "with_number: mov %rdi, %rax\n call *%rsi\n ret\n");
#else
__asm__(".text\n own_getsid: mov x0, #0\n mov x8, #156\n"
        "bare_site: svc #0\n ret\n"
        "own_getuid: mov x8, #174\n svc #0\n ret\n"
        "with_number: stp x29, x30, [sp, #-16]!\n mov x8, x0\n blr x1\n"
        "ldp x29, x30, [sp], #16\n ret\n");
#endif

static NOINLINE void misbehave(const char *how, long distance) {
  void *volatile corrupted = (void *)((uintptr_t)&anchor + distance);
  getgid();
  own_getsid();
  getegid();
  own_getuid();
  if (!strcmp(how, "order"))
    ((long (*)(void))corrupted)();
  else if (!strcmp(how, "number"))
    with_number(SYS_getuid, corrupted);
  geteuid();
}
