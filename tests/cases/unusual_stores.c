// A constant in a stack slot is replaced by an instruction that is no plain
// store: of a vector's lane, of several vectors, or an atomic one.
// flags: -O1
#include "case.h"

typedef int four __attribute__((vector_size(16)));
typedef char sixteen __attribute__((vector_size(16)));

static volatile int one = 1;

TARGET(after_word, SYS_getuid)
TARGET(after_byte, SYS_getgid)
TARGET(after_wide, SYS_geteuid)
TARGET(after_swap, SYS_getegid)

static NOINLINE void by_lanes(four words, sixteen bytes) {
  int word = 0;
  char byte = 0;
  word = words[3];
  byte = bytes[5];
  if (word)
    after_word();
  if (byte)
    after_byte();
}

static NOINLINE void by_whole_vector(four words) {
  union {
    four all;
    int each[4];
  } kept;
  kept.each[3] = 0;
  kept.all = words;
  if (kept.each[3])
    after_wide();
}

static NOINLINE void by_exchange(int value) {
  int flag = 0;
  __atomic_exchange_n(&flag, value, __ATOMIC_SEQ_CST);
  if (flag)
    after_swap();
}

int main(void) {
  by_lanes((four){0, 0, 0, one}, (sixteen){0, 0, 0, 0, 0, (char)one});
  by_whole_vector((four){0, 0, 0, one});
  by_exchange(one);
  puts("done");
}
