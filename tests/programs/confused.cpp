// Goes where C++ cannot, as argv[1] says. The way there comes as input.
#include "../cases/case.h"

struct Reader {
  NOINLINE virtual void read() { syscall(SYS_getgid); }
};

struct Admin {
  virtual void ignore() {}
  NOINLINE virtual void grant() { syscall(SYS_getsid, 0); }
};

extern "C" {
NOINLINE void setUp(Admin *Root) { Root->grant(); }

char Anchor;

NOINLINE void privileged() { syscall(SYS_getppid); }

NOINLINE void mayThrow(bool Throws) {
  syscall(SYS_getegid);
  if (Throws)
    throw 1;
}

NOINLINE void recovers(bool Throws) {
  try {
    mayThrow(Throws);
  } catch (int) {
    __asm__ volatile(".globl in_catch\nin_catch:");
    syscall(SYS_getpgid, 0);
    _exit(write(1, "survived\n", 9) != 9);
  }
}
}

int main(int, char **Words) {
  Admin *volatile Root = new Admin;
  Reader *volatile Guest = new Reader;
  setUp(Root);
  privileged();
  recovers(!strcmp(Words[1], "throws"));
  long Distance = strtol(Words[2], nullptr, 10);
  void *volatile Corrupted = (void *)((uintptr_t)&Anchor + Distance);
  if (!strcmp(Words[1], "vtable"))
    memcpy((void *)Guest, (void *)&Corrupted, sizeof(void *));
  void *Forged[] = {Corrupted}, *Table = Forged;
  if (!strcmp(Words[1], "forged"))
    memcpy((void *)Guest, (void *)&Table, sizeof(void *));
  bool Jumps = !strcmp(Words[1], "catch");
  syscall(SYS_getuid);
  if (Jumps)
    ((void (*)())Corrupted)();
  Guest->read();
  _exit(write(1, "survived\n", 9) != 9);
}
