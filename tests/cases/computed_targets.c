// Functions that no relocation points straight at.
// flags: -O2 -static -fno-pie
// flags: -O2 -Wl,--no-rosegment
#include "case.h"

#define IN(name) __attribute__((used, retain, section(name)))

typedef long (*call)(void);

static long tagged_in_data(void) { return getuid(); }
static long tagged_in_code(void) { return getgid(); }
static long between_sentinels(void) { return geteuid(); }
IN("plugins") static long starts_section(void) { return getegid(); }

uintptr_t tagged = (uintptr_t)tagged_in_data + 1;
IN(".data.commands.0") call first_command = NULL;
IN(".data.commands.1") call some_command = between_sentinels;
IN(".data.commands.2") call last_command = NULL;
extern const char __start_plugins[];

/// Calls a label of its own through a register.
long calls_label(void);
#ifdef __x86_64__
__asm__(".text\n .type calls_label, @function\n"
        "calls_label: lea 1f(%rip), %rax\n call *%rax\n ret\n"
        "1: mov $24, %eax\n syscall\n ret\n"
        ".size calls_label, . - calls_label");
#else
__asm__(".text\n .type calls_label, @function\n"
        "calls_label: str x30, [sp, #-16]!\n adr x0, 1f\n blr x0\n ldr x30, "
        "[sp], #16\n ret\n"
        "1: mov x8, #124\n svc #0\n ret\n"
        ".size calls_label, . - calls_label");
#endif

int main(void) {
  volatile uintptr_t local = (uintptr_t)tagged_in_code + 1;
  call *volatile begin = &first_command, *volatile end = &last_command;
  call volatile plugin = (call)__start_plugins;

  ((call)(tagged - 1))();
  ((call)(local - 1))();
  CHECK(end - begin == 2);
  begin[1]();
  plugin();
  calls_label();
  puts("done");
}
