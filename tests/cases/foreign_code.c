// Inline assembly, a .S file and an archive from gcc, each with system calls
// and calls back into C.
// links: foreign/assembly.S foreign/by_gcc.c
// Nothing says where the jump table from gcc leads, so numbers after it are
// unknown.
// warns: gcc_dispatch+0x
#include "case.h"

long assembly_calls(long (*callback)(void));
long assembly_wrapper(long number);
long gcc_dispatch(int which, long (*callback)(void));
extern long (*gcc_hook)(void);

long called_by_name(void) { return getegid(); }
static long passed_to_assembly(void) { return getsid(0); }
static long passed_to_gcc(void) { return getpgid(0); }
static long hooked(void) { return alarm(0); }
long called_inline(void) { return geteuid(); }

static long inline_assembly(void) {
#ifdef __x86_64__
  long result = SYS_getppid;
  __asm__ volatile("syscall\n push %%rax\n push %%rax\n call called_inline\n "
                   "pop %%rax\n pop %%rax"
                   : "+a"(result)
                   :
                   : "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11",
                     "memory");
#else
  register long result __asm__("x19");
  __asm__ volatile("mov x8, %1\n svc #0\n mov %0, x0\n bl called_inline"
                   : "=r"(result)
                   : "i"(SYS_getppid)
                   : "x0", "x1", "x8", "x9", "x16", "x17", "x30", "memory");
#endif
  return result;
}

int main(void) {
  CHECK(inline_assembly() == getppid());
  assembly_calls(passed_to_assembly);
  CHECK(assembly_wrapper(SYS_gettid) == getpid());
  gcc_hook = hooked;
  for (int which = 0; which < 8; which++)
    gcc_dispatch(which, passed_to_gcc);
  puts("done");
}
