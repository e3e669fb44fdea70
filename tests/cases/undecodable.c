// An instruction that the CPU runs as a no-op and the disassembler does not
// know.
// only: x86_64
// warns: does not decode
#include "case.h"

int main(void) {
  getppid();
  __asm__ volatile(".byte 0x0f, 0x1a, 0x04, 0x24");
  getuid();
  puts("done");
}
