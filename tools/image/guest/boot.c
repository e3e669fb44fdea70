// SPDX-License-Identifier: MIT
//
// The one program of an image's initrd. It gives the kernel the image's
// certificate and IMA policy, locks both, and starts init from a verified root.
// So nothing on the disk is trusted before it has been checked.

#define _GNU_SOURCE
#include "../../run/guest/job.h"
#include "../../run/guest/system.h"
#include "data.h"
#include "disk.h"
#include "layout.h"
#include <fcntl.h>
#include <linux/keyctl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#define INIT OWN_PROGRAMS "init"
/// Only whoever runs the virtual machine can put a file there.
#define JOB_FROM_QEMU                                                          \
  "/sys/firmware/qemu_fw_cfg/by_name/opt/org.sysweir/job/raw"

/// To view and to search, for the possessor and the owner: no more, for anyone.
enum { ONLY_USE = 0x09090000 };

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

int main(void) {
  static char certificate[16384];
  size_t size = read_file("/certificate", certificate, sizeof(certificate));
  trust("_ima", certificate, size);
  trust("_evm", certificate, size);

  mount_on("/sys", "sysfs", "sysfs", 0, "");
  mount_on("/dev", "devtmpfs", "devtmpfs", 0, "");
  mount_on("/security", "securityfs", "securityfs", 0, "");
  write_file("/security/evm", EVM_MODE);
  write_file("/security/ima/policy", IMA_POLICY);

  int job = open("/job", O_RDONLY | O_CLOEXEC);
  if (job < 0)
    job = open(JOB_FROM_QEMU, O_RDONLY | O_CLOEXEC);
  if (job >= 0)
    dup2(job, STDIN_FILENO);

  struct root root;
  read_file("/verity", (char *)&root, sizeof(root));
  struct disk disk = find_disk(&root);
  mount_on(NEW_ROOT, verify_root(&disk, &root), "ext4", MS_RDONLY, "");
  if (*disk.whole)
    grow_data_partition(&disk);
  mount_data(disk.data);
  enter_root(NEW_ROOT);
  execl(INIT, INIT, job >= 0 ? "--agent" : NULL, NULL);
  fail(INIT);
}
