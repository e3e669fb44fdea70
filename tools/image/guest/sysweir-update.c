// SPDX-License-Identifier: MIT
//
// Writes a signed update to the slot that is not running. The running one is
// never touched, and the new boot image gets its name last.

#define _GNU_SOURCE
#include "../../run/guest/job.h"
#include "entries.h"
#include "layout.h"
#include "say.h"
#include "sha256.h"
#include <err.h>
#include <fcntl.h>
#include <linux/keyctl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char USAGE[] =
    "usage: sysweir-update FILE      install it for the next boot; - is stdin\n"
    "       sysweir-update --status  say which releases the slots hold\n";

enum { REFUSED = 1, FAILED, GIVEN_UP };
enum { NAME, ARCH, RELEASE };
enum { BOOT_IMAGE, ROOT, PART_COUNT, HEADER_SIZE = 4096, FORMAT = 1 };

/// docs/formats.md describes it.
struct manifest {
  char magic[8];
  uint32_t format, release;
  char arch[16], name[64];
  struct part {
    uint64_t size;
    uint8_t digest[DIGEST_SIZE];
  } parts[PART_COUNT];
};

struct header {
  struct manifest manifest;
  uint32_t signature_size;
  uint8_t signature[HEADER_SIZE - sizeof(struct manifest) - sizeof(uint32_t)];
};

void fail(const char *what) { err(FAILED, "%s", what); }

static void take(FILE *update, void *data, size_t size) {
  if (fread(data, 1, size, update) == size)
    return;
  if (ferror(update))
    fail("read the update");
  errx(REFUSED, "the update is cut short");
}

static bool is_signed(const struct header *header) {
  static char certificate[16384];
  int file = open(OWN_FILES "certificate", O_RDONLY | O_CLOEXEC);
  long key = syscall(SYS_add_key, "asymmetric", "", certificate,
                     read(file, certificate, sizeof(certificate)),
                     KEY_SPEC_THREAD_KEYRING);
  if (key < 0)
    fail("read the image's certificate");
  uint8_t digest[DIGEST_SIZE];
  struct sha256 hash = sha256_begin();
  sha256_add(&hash, &header->manifest, sizeof(header->manifest));
  sha256_end(&hash, digest);
  struct keyctl_pkey_params sizes = {.key_id = (int)key,
                                     .in_len = sizeof(digest),
                                     .in2_len = header->signature_size};
  return header->signature_size <= sizeof(header->signature) &&
         !syscall(SYS_keyctl, KEYCTL_PKEY_VERIFY, &sizes,
                  "enc=pkcs1 hash=sha256", digest, header->signature);
}

static struct manifest read_manifest(FILE *update, char **own,
                                     unsigned long running) {
  static struct header header;
  const struct manifest *its = &header.manifest;
  take(update, &header, sizeof(header));
  if (memcmp(its->magic, "SWUPDATE", sizeof(its->magic)) != 0)
    errx(REFUSED, "this is no update: give the file 'update' of an image");
  if (!is_signed(&header))
    errx(REFUSED,
         "the update is not signed with this image's key, or is damaged");
  if (its->format != FORMAT)
    errx(REFUSED, "the update is of a newer format");
  if (strcmp(its->name, own[NAME]) != 0 || strcmp(its->arch, own[ARCH]) != 0)
    errx(REFUSED, "the update is for %s on %s, and this is %s on %s", its->name,
         its->arch, own[NAME], own[ARCH]);
  if (its->release <= running)
    errx(REFUSED,
         "release %u is no newer than %lu, which is running: raise 'release' "
         "in its spec",
         its->release, running);
  return *its;
}

/// Without a file, it only checks.
static void copy_part(FILE *update, const struct part *part, int to) {
  static char data[1 << 20];
  struct sha256 hash = sha256_begin();
  for (uint64_t left = part->size, step = 0; left; left -= step) {
    step = MIN(left, sizeof(data));
    take(update, data, step);
    sha256_add(&hash, data, step);
    if (to >= 0 && write(to, data, step) != (ssize_t)step)
      fail("write the update");
  }
  uint8_t digest[DIGEST_SIZE];
  sha256_end(&hash, digest);
  if (memcmp(digest, part->digest, sizeof(digest)) != 0)
    errx(REFUSED, "the update is damaged");
  if (to >= 0 && fsync(to))
    fail("write the update");
}

static void install(const char *path, char **own, unsigned long running) {
  FILE *update = strcmp(path, "-") ? fopen(path, "re") : stdin;
  if (!update)
    fail(path);
  struct manifest its = read_manifest(update, own, running);
  // Where it can be read twice, a damaged one leaves the other slot as it is.
  if (ftello(update) == HEADER_SIZE) {
    for (int i = 0; i < PART_COUNT; i++)
      copy_part(update, &its.parts[i], -1);
    fseeko(update, HEADER_SIZE, SEEK_SET);
  }

  struct entries entries = open_entries(running);
  if (entries.running.is_on_trial && *entries.other.name)
    errx(REFUSED, "release %lu is still on trial: try again in a moment",
         running);
  int slot = open(SPARE_DEVICE, O_WRONLY | O_EXCL | O_CLOEXEC);
  off_t room = lseek(slot, 0, SEEK_END);
  if (room < 0 || lseek(slot, 0, SEEK_SET))
    fail("open the other slot");
  if (its.parts[ROOT].size > (uint64_t)room)
    errx(REFUSED, "its root takes %luM, and a slot has %ldM",
         (its.parts[ROOT].size >> 20) + 1, room >> 20);

  int boot_image = retire_entry(&entries.other);
  if (ftruncate(boot_image, (off_t)its.parts[BOOT_IMAGE].size))
    fail("make room for the boot image");
  copy_part(update, &its.parts[BOOT_IMAGE], boot_image);
  copy_part(update, &its.parts[ROOT], slot);
  // The second try is for a power cut during the first.
  rename_entry(UNUSED_ENTRY, its.release, "+2");
  note("release %u is installed", its.release);
  printf("Release %u is installed: reboot to start it.\n", its.release);
}

static void print_status(unsigned long running) {
  struct entries entries = open_entries(running);
  printf("running: release %lu%s\n", running,
         entries.running.is_on_trial ? ", on trial" : "");
  const char *state = entries.other.is_given_up   ? ", given up"
                      : entries.other.is_on_trial ? ", to be tried"
                                                  : "";
  if (*entries.other.name)
    printf("other slot: release %lu%s\n", entries.other.release, state);
}

/// init's verdict on the running release, which counts only if that is on
/// trial.
static int end_trial(unsigned long running, bool has_come_up) {
  struct entries entries = open_entries(running);
  if (!entries.running.is_on_trial || (!has_come_up && !*entries.other.name))
    return 0;
  rename_entry(entries.running.name, running, has_come_up ? "" : "+0");
  note("release %lu %s", running,
       has_come_up ? "has come up, and stays"
                   : "has not come up, and is given up");
  return has_come_up ? 0 : GIVEN_UP;
}

int main(int argc, char **argv) {
  const char *word = argc == 2 ? argv[1] : "--";
  bool is_verdict = !strcmp(word, "--keep") || !strcmp(word, "--give-up"),
       is_status = !strcmp(word, "--status");
  if (word[0] == '-' && word[1] && !is_verdict && !is_status) {
    bool is_asked = !strcmp(word, "--help");
    fputs(USAGE, is_asked ? stdout : stderr);
    return is_asked ? 0 : FAILED;
  }
  if (geteuid())
    errx(FAILED, "only root may use it");
  if (access(BOOT_DEVICE, F_OK))
    errx(FAILED, "this disk has no slots: boot disk.img");
  char **own = read_job(OWN_FILES "release").args.items;
  unsigned long running = strtoul(own[RELEASE], NULL, 10);
  if (is_verdict)
    return end_trial(running, !strcmp(word, "--keep"));
  if (is_status)
    print_status(running);
  else
    install(word, own, running);
}
