// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_IMAGE_DATA_H
#define SYSWEIR_IMAGE_DATA_H

/// Where the initrd has the root file system.
#define NEW_ROOT "/disk"

/// Lays the data paths over it. Without a device they are in memory.
void mount_data(const char *device);

#endif
