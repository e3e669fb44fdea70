// SPDX-License-Identifier: MIT
//
// Only musl's dynamic linker honours PT_GNU_RELRO, so in a static program the
// GOT and the constant tables of pointers stay writable. -fhardened links this
// file in.

#include <elf.h>
#include <errno.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/mman.h>

extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

// Before the program's own constructors, whose priorities begin at 101.
__attribute__((constructor(1), visibility("hidden"))) void
__protect_relro(void) {
  char *header = (char *)&__ehdr_start;
  uintptr_t page_mask = -getauxval(AT_PAGESZ), base = 0;
  const Elf64_Phdr *segment =
      (const Elf64_Phdr *)(header + __ehdr_start.e_phoff);
  // The linker puts the loaded segments first.
  for (int i = 0; i < __ehdr_start.e_phnum; i++, segment++) {
    if (segment->p_type == PT_LOAD && !segment->p_offset)
      base = segment->p_vaddr;
    if (segment->p_type != PT_GNU_RELRO)
      continue;
    // From the header, which begins a page.
    uintptr_t start = (segment->p_vaddr - base) & page_mask;
    uintptr_t end = (segment->p_vaddr - base + segment->p_memsz) & page_mask;
    if (mprotect(header + start, end - start, PROT_READ) && errno != ENOSYS)
      __builtin_trap();
  }
}
