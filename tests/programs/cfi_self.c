// What a program under cfi can see of the layer, and what it cannot change.
#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <linux/prctl.h>
#include <linux/sysweir.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile unsigned *patch_table(void) {
  const Elf64_Phdr *header = (const Elf64_Phdr *)getauxval(AT_PHDR);
  while (header->p_type != PT_SYSWEIR_CFI)
    header++;
  return (unsigned *)(header->p_vaddr + header->p_filesz);
}

static const char *reset_keys(long which) {
  return syscall(SYS_prctl, PR_PAC_RESET_KEYS, which, 0L, 0L, 0L)
             ? strerror(errno)
             : "done";
}

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "values")) {
    unsigned long state = 0;
#ifdef __aarch64__
    __asm__ volatile("mov %0, x28" : "=r"(state));
#endif
    printf("%lx", state);
    for (int i = 0; i < 200; i++)
      printf(" %x", patch_table()[i]);
  } else if (!strcmp(argv[1], "keys")) {
    printf("all: %s\n", reset_keys(0));
    printf("generic: %s\n", reset_keys(PR_PAC_APGAKEY));
    printf("data: %s\n", reset_keys(PR_PAC_APDAKEY));
  } else if (!strcmp(argv[1], "write")) {
    *patch_table() = 0;
  } else if (!strcmp(argv[1], "twice")) {
    // A second exec of the file must leave this one's table alone.
    unsigned first = *patch_table();
    if (!fork())
      return execl(argv[0], argv[0], "status", NULL);
    int status = 0;
    return wait(&status) < 0 || status || first != *patch_table();
  } else {
    char line[256];
    for (FILE *status = fopen("/proc/self/status", "r");
         fgets(line, sizeof(line), status);)
      if (strstr(line, "Sysweir"))
        fputs(line, stdout);
  }
}
