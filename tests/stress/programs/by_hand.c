// by_hand [OWN-POLICY FILE]: installs the policy, and prints the file while it
// holds.
#include "stress.h"

int main(int argc, char **argv) {
  if (argc == 1)
    return 0;
  CHECK(install_by_hand(contents_of(argv[1])) == 0);
  FILE *file = fopen(argv[2], "r");
  CHECK(file);
  for (int byte; (byte = getc(file)) != EOF;)
    putchar(byte);
}
