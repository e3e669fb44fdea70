// Assembly that branches by a distance, or probes for an instruction.
// only: aarch64
// warns: does not decode
#include "case.h"

static sigjmp_buf probed;
static void on_illegal(int number) { siglongjmp(probed, 1); }

int main(void) {
#ifdef __aarch64__
  long turns = 0;
  __asm__ volatile(
      "mov x8, #172\n add %0, %0, #1\n svc #0\n cmp %0, #5\n b.ne .-12"
      : "+r"(turns)
      :
      : "x0", "x8", "cc");
  CHECK(turns == 5);

  signal(SIGILL, on_illegal);
  if (!sigsetjmp(probed, 1))
    __asm__ volatile("nop\n .inst 0xffffffff");
#endif
  puts("done");
}
