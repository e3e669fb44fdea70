// SPDX-License-Identifier: MIT
//
// The initrd's work on the disk. Each calls fail() if it cannot.

#ifndef SYSWEIR_IMAGE_DISK_H
#define SYSWEIR_IMAGE_DISK_H

#include <stdint.h>

/// As the initrd holds it. The hash tree follows the file system's blocks.
struct root {
  uint8_t uuid[16];
  uint64_t blocks;
  /// In hexadecimal, each with a null byte.
  char hash[65], salt[65];
};

struct disk {
  char root[64];
  /// Both are empty if the root is not in a slot, but on a device of its own.
  char whole[64], data[64];
};

/// Waits for it. A slot has no fixed place, so it is known by what it holds.
struct disk find_disk(const struct root *root);
/// Returns a device on which a block that has changed cannot be read.
const char *verify_root(const struct disk *disk, const struct root *root);
/// To the end of the disk, which may be larger than the image was.
void grow_data_partition(const struct disk *disk);

#endif
