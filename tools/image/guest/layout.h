// SPDX-License-Identifier: MIT
//
// Where an image's programs find each other, and the parts of its disk.
// sysweir_image/disk.py lays that out.

#ifndef SYSWEIR_IMAGE_LAYOUT_H
#define SYSWEIR_IMAGE_LAYOUT_H

#define OWN_PROGRAMS "/usr/lib/sysweir/"
#define OWN_FILES "/etc/sysweir/"

/// Links to the partitions that an update writes. The initrd makes them.
#define BOOT_DEVICE "/dev/sysweir-boot"
#define SPARE_DEVICE "/dev/sysweir-spare"

enum { BOOT_PARTITION = 1, SLOT_A, SLOT_B, DATA_PARTITION };
enum { SECTOR_SIZE = 512, BLOCK_BYTES = 4096 };

#endif
