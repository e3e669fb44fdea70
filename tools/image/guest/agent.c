// SPDX-License-Identifier: MIT
//
// sysweir-run's way into an image. init starts it only if the boot's initrd
// has a job, and gives it that as its input.

#include "../../run/guest/relay.h"

int main(void) {
  open_port();
  struct job job = read_job("/dev/stdin");
  serve(&job, NULL);
}
