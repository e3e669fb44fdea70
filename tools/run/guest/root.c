// SPDX-License-Identifier: MIT
//
// Makes the guest look like the host: its files under a copy-on-write layer,
// and a loopback interface.

#include "job.h"
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define NINE_P "trans=virtio,version=9p2000.L,msize=512000,"

static void mount_on(const char *target, const char *source, const char *type,
                     unsigned long flags, const char *options) {
  mkdir(target, 0755);
  if (mount(source, target, type, flags, options))
    fail(target);
}

static void start_loopback(void) {
  struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
  int control = socket(AF_INET, SOCK_DGRAM, 0);
  if (control < 0 || ioctl(control, SIOCSIFFLAGS, &request))
    fail("start the loopback interface");
  close(control);
}

static void mount_kernel_files(void) {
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

void enter_host_root(const struct job *job) {
  static const char *const tool_directories[] = {"/usr/bin", "/usr/sbin",
                                                 "/bin", "/sbin"};

  mount_on("/host", "host", "9p", MS_RDONLY, NINE_P "cache=loose");
  mount_on("/changes", "tmpfs", "tmpfs", 0, "size=90%");
  mkdir("/changes/upper", 0755);
  mkdir("/changes/work", 0755);
  mount_on("/merged", "overlay", "overlay", 0,
           "lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work");
  if (chdir("/merged") || mount(".", "/", NULL, MS_MOVE, NULL) || chroot("."))
    fail("enter the host's root");
  mount_kernel_files();

  for (size_t i = 0; i < job->writable.count; i++) {
    char tag[32];
    snprintf(tag, sizeof(tag), "rw%zu", i);
    mount_on(job->writable.items[i], tag, "9p", 0, NINE_P "cache=mmap");
  }
  for (size_t i = 0;
       job->tools && i < sizeof(tool_directories) / sizeof(*tool_directories);
       i++)
    mount_on(tool_directories[i], job->tools, NULL, MS_BIND, NULL);
  start_loopback();
}
