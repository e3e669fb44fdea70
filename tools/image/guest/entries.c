// SPDX-License-Identifier: MIT

#define _GNU_SOURCE
#include "entries.h"
#include "../../run/guest/job.h"
#include "layout.h"
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <unistd.h>

#define PREFIX "sysweir_"

struct entries open_entries(unsigned long running) {
  // The lock lasts as long as we do.
  if (flock(open(BOOT_DEVICE, O_RDONLY | O_CLOEXEC), LOCK_EX) ||
      unshare(CLONE_NEWNS) ||
      mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
      mount(BOOT_DEVICE, "/mnt", "vfat", MS_NOEXEC, "") ||
      chdir("/mnt/EFI/Linux"))
    fail("open the boot partition");

  struct entries found = {0};
  glob_t all = {0};
  glob(PREFIX "*.efi", 0, NULL, &all);
  for (size_t i = 0; i < all.gl_pathc; i++) {
    char *count = NULL;
    struct entry each = {
        .release = strtoul(all.gl_pathv[i] + strlen(PREFIX), &count, 10)};
    each.is_on_trial = *count == '+';
    each.is_given_up = !strncmp(count, "+0", 2);
    strlcpy(each.name, all.gl_pathv[i], sizeof(each.name));
    *(each.release == running ? &found.running : &found.other) = each;
  }
  globfree(&all);
  return found;
}

/// All that came before is on the disk first.
static void rename_durably(const char *from, const char *to) {
  int directory = open(".", O_RDONLY | O_CLOEXEC);
  if (syncfs(directory) || rename(from, to) || syncfs(directory) ||
      fsync(directory))
    fail(to);
  close(directory);
}

void rename_entry(const char *name, unsigned long release, const char *count) {
  char new_name[NAME_MAX];
  snprintf(new_name, sizeof(new_name), PREFIX "%lu%s.efi", release, count);
  rename_durably(name, new_name);
}

int retire_entry(const struct entry *other) {
  if (*other->name)
    rename_durably(other->name, UNUSED_ENTRY);
  // Written over in place, as clusters that are in flight at a power cut are
  // lost.
  int file = open(UNUSED_ENTRY, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
  if (file < 0)
    fail(UNUSED_ENTRY);
  return file;
}
