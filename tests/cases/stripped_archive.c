// gcc's code without its local symbols: a cold case of a switch, and a frame so
// large that a loop probes it.
// links: foreign/cold_and_large.c
// strips: --strip-unneeded
#include "case.h"

long gcc_switch(int which);
long gcc_large_frame(int index);

int main(void) {
  for (int which = 0; which < 7; which++)
    gcc_switch(which);
  gcc_large_frame(1);
  puts("done");
}
