// Handlers that never return, and jumps across frames that made system calls.
#include "case.h"
#include <sys/sysinfo.h>

static sigjmp_buf out_of_handler;
static jmp_buf out_of_frames;

static void leave_handler(int number) { siglongjmp(out_of_handler, 1); }

static NOINLINE void descend(int depth) {
  getuid();
  if (!depth)
    longjmp(out_of_frames, 1);
  descend(depth - 1);
  getgid();
}

static long free_kilobytes(void) {
  struct sysinfo info;
  CHECK(sysinfo(&info) == 0);
  return (long)(info.freeram * info.mem_unit / 1024);
}

int main(void) {
  static volatile int jumps;
  long before = free_kilobytes();
  handle(SIGUSR1, leave_handler, 0);
  sigsetjmp(out_of_handler, 1);
  if (jumps++ < 100000)
    kill(getpid(), SIGUSR1);
  // Less than 16 bytes for each frame.
  CHECK(before - free_kilobytes() < 1500);

  if (!setjmp(out_of_frames))
    descend(5);
  getppid();
  printf("%d\n", jumps);
}
