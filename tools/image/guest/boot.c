// SPDX-License-Identifier: MIT
//
// The one program of an image's initrd. It gives the kernel the image's
// certificate and IMA policy, locks both, and starts init from the disk. So
// nothing on the disk is trusted before its signature has been checked.

#define _GNU_SOURCE
#include "../../run/guest/job.h"
#include "../../run/guest/system.h"
#include <fcntl.h>
#include <linux/keyctl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#define INIT "/usr/lib/sysweir/init"

/// To view and to search, for the possessor and the owner: no more, for anyone.
enum { ONLY_USE = 0x09090000, DISK_WAIT_MILLISECONDS = 30000 };

static const char IMA_POLICY[] =
    "appraise func=BPRM_CHECK appraise_type=imasig\n"
    "appraise func=MMAP_CHECK appraise_type=imasig\n"
    "appraise func=MODULE_CHECK appraise_type=imasig\n"
    "appraise func=KEXEC_KERNEL_CHECK appraise_type=imasig\n"
    "appraise func=POLICY_CHECK appraise_type=imasig\n";
/// Verify signatures, and take no further orders.
static const char EVM_MODE[] = "0x80000002";

void fail(const char *what) {
  perror(what);
  // The kernel panics when we end.
  tcdrain(STDERR_FILENO);
  _exit(1);
}

static size_t read_file(const char *path, char *data, size_t room) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t size = read(file, data, room - 1);
  if (size < 0)
    fail(path);
  close(file);
  data[size] = '\0';
  return size;
}

/// IMA takes one rule at each write.
static void write_file(const char *path, const char *text) {
  int file = open(path, O_WRONLY | O_CLOEXEC);
  while (*text) {
    ssize_t done = write(file, text, strlen(text));
    if (done <= 0)
      fail(path);
    text += done;
  }
  if (close(file))
    fail(path);
}

/// The kernel holds on to a keyring from its first use, which is the exec of
/// init, so a later one of the same name counts for nothing.
static void trust(const char *name, const char *certificate, size_t size) {
  long keyring =
      syscall(SYS_add_key, "keyring", name, NULL, 0L, KEY_SPEC_USER_KEYRING);
  long key = syscall(SYS_add_key, "asymmetric", "", certificate, size, keyring);
  if (keyring < 0 || key < 0 ||
      syscall(SYS_keyctl, KEYCTL_RESTRICT_KEYRING, keyring, NULL, NULL) ||
      syscall(SYS_keyctl, KEYCTL_SETPERM, key, ONLY_USE) ||
      syscall(SYS_keyctl, KEYCTL_SETPERM, keyring, ONLY_USE))
    fail(name);
}

static const char *find_disk(void) {
  static char line[4096];
  read_file("/proc/cmdline", line, sizeof(line));
  const char *disk = "/dev/vda";
  for (char *word = strtok(line, " \n"); word; word = strtok(NULL, " \n"))
    if (!strncmp(word, "root=", strlen("root=")))
      disk = word + strlen("root=");
  for (int i = 0; access(disk, F_OK) && i < DISK_WAIT_MILLISECONDS; i++)
    usleep(1000);
  return disk;
}

int main(void) {
  static char certificate[16384];
  size_t size = read_file("/certificate", certificate, sizeof(certificate));
  trust("_ima", certificate, size);
  trust("_evm", certificate, size);

  mount_on("/proc", "proc", "proc", 0, "");
  mount_on("/dev", "devtmpfs", "devtmpfs", 0, "");
  mount_on("/security", "securityfs", "securityfs", 0, "");
  write_file("/security/evm", EVM_MODE);
  write_file("/security/ima/policy", IMA_POLICY);

  int job = open("/job", O_RDONLY | O_CLOEXEC);
  if (job >= 0)
    dup2(job, STDIN_FILENO);
  mount_on("/disk", find_disk(), "ext4", 0, "");
  enter_root("/disk");
  execl(INIT, INIT, job >= 0 ? "--agent" : NULL, NULL);
  fail(INIT);
}
