// SPDX-License-Identifier: MIT
//
// The data partition mirrors the image's tree, as far as that is writable. A
// path that it lacks is copied from the image: at the first boot, or after an
// update that adds one.

#define _GNU_SOURCE
#include "data.h"
#include "../../run/guest/job.h"
#include "../../run/guest/system.h"
#include "layout.h"
#include "say.h"
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define STORE "/data"
#define UNFINISHED STORE "/.seeding"
#define EXT4_IOC_RESIZE_FS _IOW('f', 16, uint64_t)

enum { ONLY_DATA = MS_NOEXEC | MS_NOSUID | MS_NODEV, MOST_DEPTH = 256 };

static size_t source_length;

static int copy_contents(const char *from, const char *to) {
  int in = open(from, O_RDONLY | O_CLOEXEC),
      out = open(to, O_WRONLY | O_CREAT | O_CLOEXEC, 0);
  ssize_t done = 0;
  while ((done = sendfile(out, in, NULL, INT_MAX)) > 0)
    ;
  close(in);
  return close(out) || done;
}

static int copy_entry(const char *from, const struct stat *file, int kind,
                      struct FTW *place) {
  char to[2 * PATH_MAX], target[PATH_MAX] = "";
  snprintf(to, sizeof(to), UNFINISHED "%s", from + source_length);
  if (S_ISLNK(file->st_mode))
    return readlink(from, target, sizeof(target) - 1) < 0 ||
           symlink(target, to) || lchown(to, file->st_uid, file->st_gid);
  return (S_ISDIR(file->st_mode) ? mkdir(to, 0) : copy_contents(from, to)) ||
         chown(to, file->st_uid, file->st_gid) || chmod(to, file->st_mode);
}

static int remove_entry(const char *path, const struct stat *file, int kind,
                        struct FTW *place) {
  return remove(path);
}

/// Whole or not at all, whenever the power fails.
static void seed(const char *in_image, char *stored, int store) {
  if (!access(stored, F_OK) || errno != ENOENT)
    return;
  for (char *slash = stored; (slash = strchr(slash + 1, '/'));) {
    *slash = '\0';
    mkdir(stored, 0755);
    *slash = '/';
  }
  nftw(UNFINISHED, remove_entry, MOST_DEPTH, FTW_PHYS | FTW_DEPTH);
  source_length = strlen(in_image);
  if (nftw(in_image, copy_entry, MOST_DEPTH, FTW_PHYS) || syncfs(store) ||
      rename(UNFINISHED, stored))
    fail(stored);
}

static void fill_partition(const char *device, int store) {
  uint64_t bytes = 0;
  int partition = open(device, O_RDONLY | O_CLOEXEC);
  if (ioctl(partition, (int)BLKGETSIZE64, &bytes) ||
      ioctl(store, (int)EXT4_IOC_RESIZE_FS, &(uint64_t){bytes / BLOCK_BYTES}))
    say("the data cannot grow to fill %s: %s", device, strerror(errno));
  close(partition);
}

static void locate(const char *path, char *in_image, char *stored) {
  snprintf(in_image, PATH_MAX, NEW_ROOT "%s", path);
  snprintf(stored, PATH_MAX, STORE "%s", path);
}

void mount_data(const char *device) {
  // Root has written all that is there, so none of its links may lead us on.
  mount_on(STORE, *device ? device : "tmpfs", *device ? "ext4" : "tmpfs",
           ONLY_DATA | MS_NOSYMFOLLOW, "");
  int store = open(STORE, O_RDONLY | O_CLOEXEC);
  if (*device)
    fill_partition(device, store);
  else
    say("this disk has no data partition, so nothing is kept: boot disk.img");

  // Its arguments are all the data paths. Writable are those that lie in no
  // other.
  struct job paths = read_job(NEW_ROOT OWN_FILES "data");
  char in_image[PATH_MAX], stored[PATH_MAX];
  for (size_t i = 0; i < paths.args.count; i++) {
    locate(paths.args.items[i], in_image, stored);
    seed(in_image, stored, store);
  }
  for (size_t i = 0; i < paths.writable.count; i++) {
    locate(paths.writable.items[i], in_image, stored);
    if (mount(stored, in_image, NULL, MS_BIND, NULL) ||
        mount(NULL, in_image, NULL, MS_REMOUNT | MS_BIND | ONLY_DATA, NULL))
      fail(in_image);
  }
  close(store);
  umount(STORE);
}
