// Long enough in a jump table for interrupts to land on each of its
// instructions, also those that a pass adds after ours.
// only: aarch64
// flags: -O2 -mbranch-protection=standard
#include "case.h"

#define CASE(n)                                                                \
  case n:                                                                      \
    state = (state * ((n) + 2) + i) % ((n) + 3);                               \
    break

int main(void) {
  static volatile unsigned state;
  for (unsigned i = 0; i < 3000000; i++)
    switch (state) {
      CASE(0);
      CASE(1);
      CASE(2);
      CASE(3);
      CASE(4);
      CASE(5);
      CASE(6);
      CASE(7);
      CASE(8);
      CASE(9);
      CASE(11);
      CASE(12);
      CASE(13);
      CASE(14);
    default:
      state = i % 7;
    }
  printf("%u\n", state);
}
