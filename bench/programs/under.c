// SPDX-License-Identifier: MIT
//
// under FILTER PROGRAM [ARG...]: runs it with a manual filter.

#include "bench.h"

int main(int argc, char **argv) {
  static struct filter filter;
  CHECK(argc > 2);
  read_filter(argv[1], &filter);
  install_filter(&filter);
  execv(argv[2], argv + 2);
  err(1, "%s", argv[2]);
}
