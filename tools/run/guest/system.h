// SPDX-License-Identifier: MIT
//
// What a first process sets up. Each calls fail() if it cannot.

#ifndef SYSWEIR_GUEST_SYSTEM_H
#define SYSWEIR_GUEST_SYSTEM_H

void mount_on(const char *target, const char *source, const char *type,
              unsigned long flags, const char *options);
/// /proc, /sys and /dev.
void mount_kernel_files(void);
void start_loopback(void);
/// Makes a mount point the root.
void enter_root(const char *directory);

#endif
