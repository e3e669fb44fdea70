// SPDX-License-Identifier: MIT
//
// The boot images on the EFI system partition: one for each slot.
//
// systemd-boot starts the newest release that has tries left. It counts them in
// the name, as in sysweir_7+1-1.efi, and a name without a count is for good. So
// each change of state is one rename. Each function calls fail() if it cannot.

#ifndef SYSWEIR_IMAGE_ENTRIES_H
#define SYSWEIR_IMAGE_ENTRIES_H

#include <limits.h>
#include <stdbool.h>

struct entry {
  /// Empty if there is none.
  char name[NAME_MAX + 1];
  unsigned long release;
  bool is_on_trial, is_given_up;
};

struct entries {
  struct entry running, other;
};

/// Enters their directory, which is mounted for this process alone.
struct entries open_entries(unsigned long running);
/// The count is "", or like "+2".
void rename_entry(const char *name, unsigned long release, const char *count);
/// Takes the other slot's out of use, and returns its file under UNUSED_ENTRY.
int retire_entry(const struct entry *other);

#define UNUSED_ENTRY "unused"

#endif
