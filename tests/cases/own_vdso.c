// The program finds a function of the vDSO itself, and calls it.
// cfi-warns: enforcing flow without cfi, because find looks for the vDSO
#include "case.h"
#include <elf.h>
#include <sys/auxv.h>

NOINLINE void *find(const char *suffix) {
  char *base = (char *)getauxval(AT_SYSINFO_EHDR);
  const Elf64_Ehdr *file = (void *)base;
  const Elf64_Shdr *sections = (void *)(base + file->e_shoff), *s = sections;
  while (s->sh_type != SHT_DYNSYM)
    s++;
  const char *names = base + sections[s->sh_link].sh_offset;
  const Elf64_Sym *symbol = (void *)(base + s->sh_offset);
  while (!strstr(names + symbol->st_name, suffix))
    symbol++;
  return base + symbol->st_value;
}

int main(void) {
  int (*get)(clockid_t, struct timespec *) = find("_clock_gettime");
  struct timespec now;
  getuid();
  // This clock takes a system call.
  CHECK(get(CLOCK_PROCESS_CPUTIME_ID, &now) == 0);
  getgid();
  puts("done");
}
