// Values that look constant in the machine code, and are not.
// flags: -Os
#include "case.h"
#include <linux/futex.h>

static volatile sig_atomic_t *volatile flag;
static const volatile int setting __attribute__((section(".rodata.setting")));

static void set_flag(int number) {
  if (flag)
    *flag = 1;
}

static NOINLINE void changed_by_handler(void) {
  volatile sig_atomic_t is_done;
  handle(SIGALRM, set_flag, SA_RESTART);
  ualarm(10000, 10000);
  flag = &is_done;
  for (is_done = 0; !is_done;)
    ;
  flag = NULL;
  getppid();
  ualarm(0, 0);
}

static NOINLINE void changed_atomically(void) {
  int is_set = 0;
  __atomic_store_n(&is_set, 1, __ATOMIC_SEQ_CST);
  if (is_set)
    getuid();
  fcntl(0, F_GETFD);
}

static NOINLINE void changed_in_constant_data(void) {
  CHECK(mprotect((void *)((uintptr_t)&setting & -4096), 4096,
                 PROT_READ | PROT_WRITE) == 0);
  *(volatile int *)&setting = 1;
  if (setting)
    getgid();
}

#ifdef __x86_64__
__asm__(".type set_ebx, @function\n"
        "set_ebx: mov $1, %ebx; ret\n"
        ".size set_ebx, . - set_ebx");

static NOINLINE void changed_by_assembly(void) {
  int is_set = 0;
  fcntl(0, F_GETFD);
  __asm__ volatile("call set_ebx" : "+b"(is_set));
  if (is_set)
    geteuid();
}
#else
static void changed_by_assembly(void) {}
#endif

// libc has one of this name, whose call a single thread never makes.
static NOINLINE void __unlock(int *word) {
#ifdef __x86_64__
  long number = SYS_futex;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(word), "S"(FUTEX_WAKE)
                   : "rcx", "r11");
#else
  register long number __asm__("x8") = SYS_futex;
  register int *address __asm__("x0") = word;
  register long command __asm__("x1") = FUTEX_WAKE;
  __asm__ volatile("svc 0" : "+r"(address) : "r"(number), "r"(command));
#endif
}

int main(int argc, char **argv) {
  changed_by_handler();
  changed_atomically();
  changed_in_constant_data();
  changed_by_assembly();
  __unlock(&argc);
  puts("done");
}
