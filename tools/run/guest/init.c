// SPDX-License-Identifier: MIT
//
// The first process of sysweir-run's guest. It makes the guest look like the
// host, with its files under a copy-on-write layer, and serves the job.

#include "relay.h"
#include "system.h"
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define NINE_P "trans=virtio,version=9p2000.L,msize=512000,"

static void enter_host_root(const struct job *job) {
  static const char *const tool_directories[] = {"/usr/bin", "/usr/sbin",
                                                 "/bin", "/sbin"};

  mount_on("/host", "host", "9p", MS_RDONLY, NINE_P "cache=loose");
  mount_on("/changes", "tmpfs", "tmpfs", 0, "size=90%");
  mkdir("/changes/upper", 0755);
  mkdir("/changes/work", 0755);
  mount_on("/merged", "overlay", "overlay", 0,
           "lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work");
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

int main(void) {
  mount_on("/dev", "devtmpfs", "devtmpfs", 0, "");
  open_port();
  struct job job = read_job("/job");
  enter_host_root(&job);
  serve(&job);
}
