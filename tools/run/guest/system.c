// SPDX-License-Identifier: MIT

#include "system.h"
#include "job.h"
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

void mount_on(const char *target, const char *source, const char *type,
              unsigned long flags, const char *options) {
  mkdir(target, 0755);
  if (mount(source, target, type, flags, options))
    fail(target);
}

void start_loopback(void) {
  struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
  int control = socket(AF_INET, SOCK_DGRAM, 0);
  if (control < 0 || ioctl(control, SIOCSIFFLAGS, &request))
    fail("start the loopback interface");
  close(control);
}

void mount_kernel_files(void) {
  static const char *const links[][2] = {{"/proc/self/fd", "/dev/fd"},
                                         {"/proc/self/fd/0", "/dev/stdin"},
                                         {"/proc/self/fd/1", "/dev/stdout"},
                                         {"/proc/self/fd/2", "/dev/stderr"}};
  mount_on("/proc", "proc", "proc", 0, "");
  mount_on("/sys", "sysfs", "sysfs", 0, "");
  mount_on("/dev", "devtmpfs", "devtmpfs", 0, "");
  mount_on("/dev/pts", "devpts", "devpts", 0, "ptmxmode=666");
  mount_on("/dev/shm", "tmpfs", "tmpfs", 0, "");
  for (size_t i = 0; i < sizeof(links) / sizeof(*links); i++)
    if (symlink(links[i][0], links[i][1]))
      fail(links[i][1]);
}

void enter_root(const char *directory) {
  if (chdir(directory) || mount(".", "/", NULL, MS_MOVE, NULL) || chroot("."))
    fail("enter the new root");
}
