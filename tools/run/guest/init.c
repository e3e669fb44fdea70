// SPDX-License-Identifier: MIT
//
// The first process of sysweir-run's guest. It makes the guest look like the
// host, with its files under a copy-on-write layer, and serves the job.

#define _GNU_SOURCE
#include "relay.h"
#include "system.h"
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define NINE_P "trans=virtio,version=9p2000.L,msize=512000,"

/// The layer's directory, the files in it, and the first of them.
static int upper;
static size_t change_count;
static char first_change[256];

static int count_change(const char *path, const struct stat *status, int kind,
                        struct FTW *place) {
  (void)status, (void)place;
  if (kind != FTW_D && !change_count++)
    snprintf(first_change, sizeof(first_change), "%s", path + 1);
  return 0;
}

static const char *describe_changes(void) {
  static char text[sizeof(first_change) + 32];
  enum { OPEN_DIRECTORIES = 64 };
  if (!fchdir(upper))
    nftw(".", count_change, OPEN_DIRECTORIES, FTW_PHYS);
  snprintf(text, sizeof(text), "%zu %s", change_count, first_change);
  return change_count ? text : NULL;
}

static void enter_host_root(const struct job *job) {
  static const char *const tool_directories[] = {"/usr/bin", "/usr/sbin",
                                                 "/bin", "/sbin"};

  mount_on("/host", "host", "9p", MS_RDONLY, NINE_P "cache=loose");
  mount_on("/changes", "tmpfs", "tmpfs", 0, "size=90%");
  mkdir("/changes/upper", 0755);
  mkdir("/changes/work", 0755);
  mount_on("/merged", "overlay", "overlay", 0,
           "lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work");
  upper = open("/changes/upper", O_DIRECTORY | O_CLOEXEC);
  enter_root("/merged");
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

/// Those that the kernel was told to leave off while it set up the devices.
static void start_other_cpus(void) {
  for (unsigned cpu = 1;; cpu++) {
    char path[64];
    snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%u/online", cpu);
    int online = open(path, O_WRONLY | O_CLOEXEC);
    if (online < 0)
      return;
    if (write(online, "1", 1) < 0)
      fail(path);
    close(online);
  }
}

int main(void) {
  mount_on("/dev", "devtmpfs", "devtmpfs", 0, "");
  open_port();
  struct job job = read_job("/job");
  enter_host_root(&job);
  start_other_cpus();
  serve(&job, describe_changes);
}
