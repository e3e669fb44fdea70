// SPDX-License-Identifier: MIT

#define _GNU_SOURCE
#include "disk.h"
#include "../../run/guest/job.h"
#include "layout.h"
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/blkpg.h>
#include <linux/dm-ioctl.h>
#include <linux/fs.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { WAIT_TICKS = 3000, TICK_MICROSECONDS = 10000, EXT4_UUID_OFFSET = 1128 };

static bool holds(const char *device, const struct root *root) {
  uint8_t uuid[sizeof(root->uuid)];
  int file = open(device, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  bool is_same =
      pread(file, uuid, sizeof(uuid), EXT4_UUID_OFFSET) == sizeof(uuid) &&
      !memcmp(uuid, root->uuid, sizeof(uuid));
  close(file);
  return is_same;
}

/// Zero unless it is one.
static int slot_number(const char *directory) {
  char path[256], text[512] = "";
  snprintf(path, sizeof(path), "%s/uevent", directory);
  int file = open(path, O_RDONLY | O_CLOEXEC);
  read(file, text, sizeof(text) - 1);
  close(file);
  if (strstr(text, "PARTN=2\nPARTNAME=sysweir-a\n"))
    return SLOT_A;
  return strstr(text, "PARTN=3\nPARTNAME=sysweir-b\n") ? SLOT_B : 0;
}

static const char *sibling(const char *slot, int number, char path[64]) {
  snprintf(path, 64, "%.*s%d", (int)strlen(slot) - 1, slot, number);
  return path;
}

static void name_partitions(struct disk *disk, int slot) {
  char path[64];
  if (symlink(sibling(disk->root, BOOT_PARTITION, path), BOOT_DEVICE) ||
      symlink(sibling(disk->root, SLOT_A + SLOT_B - slot, path), SPARE_DEVICE))
    fail("name the partitions");
  sibling(disk->root, DATA_PARTITION, disk->data);
  // As in vda2 and nvme0n1p2.
  size_t length = strlen(disk->root) - 1;
  length -= disk->root[length - 1] == 'p' && isdigit(disk->root[length - 2]);
  memcpy(disk->whole, disk->root, length);
}

struct disk find_disk(const struct root *root) {
  for (int tick = 0; tick < WAIT_TICKS; tick++, usleep(TICK_MICROSECONDS)) {
    glob_t all;
    if (glob("/sys/class/block/*", 0, NULL, &all))
      continue;
    for (size_t i = 0; i < all.gl_pathc; i++) {
      struct disk disk = {0};
      snprintf(disk.root, sizeof(disk.root), "/dev%s",
               strrchr(all.gl_pathv[i], '/'));
      if (!holds(disk.root, root))
        continue;
      int slot = slot_number(all.gl_pathv[i]);
      if (slot)
        name_partitions(&disk, slot);
      return disk;
    }
    globfree(&all);
  }
  errno = ENODEV;
  fail("find the root file system that this initrd is for");
}

const char *verify_root(const struct disk *disk, const struct root *root) {
  static const unsigned long steps[] = {DM_DEV_CREATE, DM_TABLE_LOAD,
                                        DM_DEV_SUSPEND};
  struct request {
    struct dm_ioctl header;
    struct dm_target_spec target;
    char parameters[512];
  };
  int control = open("/dev/mapper/control", O_RDWR | O_CLOEXEC);
  unsigned long blocks = root->blocks;
  // Without DM_SUSPEND_FLAG, the last step puts the table to use.
  for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++) {
    struct request request = {
        .header = {.version = {DM_VERSION_MAJOR},
                   .data_size = sizeof(request),
                   .data_start = sizeof(request.header),
                   .target_count = 1,
                   .flags = DM_READONLY_FLAG,
                   .name = "root"},
        .target = {.length = blocks * (BLOCK_BYTES / SECTOR_SIZE),
                   .target_type = "verity"}};
    snprintf(request.parameters, sizeof(request.parameters),
             "1 %s %s %d %d %lu %lu sha256 %s %s", disk->root, disk->root,
             BLOCK_BYTES, BLOCK_BYTES, blocks, blocks, root->hash, root->salt);
    if (ioctl(control, (int)steps[i], &request))
      fail("set up dm-verity");
  }
  close(control);
  return "/dev/dm-0";
}

enum { ENTRY_COUNT = 128, ENTRY_SECTORS = 32, ALIGNMENT = 2048 };

struct __attribute__((packed)) gpt_header {
  char signature[8];
  uint32_t revision, size, checksum, reserved;
  uint64_t own, alternate, first_usable, last_usable;
  uint8_t guid[16];
  uint64_t entries;
  uint32_t entry_count, entry_size, entries_checksum;
  uint8_t padding[420];
};

struct gpt_entry {
  uint8_t type[16], guid[16];
  uint64_t first, last, attributes;
  uint16_t name[36];
};

struct __attribute__((packed)) gpt {
  /// The protective MBR, with the length of its one partition.
  uint8_t before[458];
  uint32_t protected_sectors;
  uint8_t after[50];
  struct gpt_header header;
  struct gpt_entry entries[ENTRY_COUNT];
};

static uint32_t crc32(const void *data, size_t size) {
  uint32_t crc = UINT32_MAX;
  for (size_t bit = 0; bit < 8 * size; bit++)
    crc = crc >> 1 ^ ((crc ^ ((const uint8_t *)data)[bit / 8] >> bit % 8) & 1) *
                         0xedb88320;
  return ~crc;
}

static void seal(struct gpt_header *header) {
  header->checksum = 0;
  header->checksum = crc32(header, offsetof(struct gpt_header, padding));
}

static void put(int device, const void *data, size_t size, uint64_t sector) {
  if (pwrite(device, data, size, (off_t)sector * SECTOR_SIZE) !=
          (ssize_t)size ||
      fsync(device))
    fail("write the partition table");
}

void grow_data_partition(const struct disk *disk) {
  static struct gpt table;
  uint64_t bytes = 0;
  int device = open(disk->whole, O_RDWR | O_CLOEXEC);
  if (ioctl(device, (int)BLKGETSIZE64, &bytes) ||
      read(device, &table, sizeof(table)) != sizeof(table))
    fail(disk->whole);
  uint64_t last = bytes / SECTOR_SIZE - 1,
           end = (last - ENTRY_SECTORS) / ALIGNMENT * ALIGNMENT;
  bool may_grow = table.header.entries == 2 &&
                  table.header.entry_count == ENTRY_COUNT &&
                  table.entries[DATA_PARTITION - 1].last < end - 1;
  // Its owner may have added a partition.
  for (int i = DATA_PARTITION; i < ENTRY_COUNT; i++)
    may_grow &= !table.entries[i].first;
  if (!may_grow)
    return (void)close(device);

  table.entries[DATA_PARTITION - 1].last = end - 1;
  table.protected_sectors = last < UINT32_MAX ? last : UINT32_MAX;
  table.header.alternate = last;
  table.header.last_usable = last - ENTRY_SECTORS - 1;
  table.header.entries_checksum = crc32(table.entries, sizeof(table.entries));
  struct gpt_header backup = table.header;
  backup.own = last;
  backup.alternate = 1;
  backup.entries = last - ENTRY_SECTORS;
  seal(&table.header);
  seal(&backup);
  // In this order, one of the two tables is whole whenever the power fails.
  put(device, table.entries, sizeof(table.entries), backup.entries);
  put(device, &backup, sizeof(backup), last);
  put(device, &table, sizeof(table), 0);

  long long first = (long long)table.entries[DATA_PARTITION - 1].first;
  struct blkpg_partition grown = {first * SECTOR_SIZE,
                                  ((long long)end - first) * SECTOR_SIZE,
                                  DATA_PARTITION};
  struct blkpg_ioctl_arg request = {BLKPG_RESIZE_PARTITION, 0, sizeof(grown),
                                    &grown};
  if (ioctl(device, BLKPG, &request))
    fail("grow the data partition");
  close(device);
}
