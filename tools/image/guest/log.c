// SPDX-License-Identifier: MIT
//
// An image's logger. Its arguments are descriptors: /dev/log, and then pipes,
// each followed by the file that it goes to. It ends with the last pipe.
//
// A file that is full takes the place of FILE.1. Each source has its own, so
// that no service can push out a violation, or forge one.

#define _GNU_SOURCE
#include "../../run/guest/job.h"
#include "layout.h"
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MESSAGES "/var/log/messages"
#define VIOLATIONS "/var/log/violations"

enum { KERNEL, SYSLOG, FIRST_PIPE };
enum { CHUNK = 8192, FIRST_USER_PRIORITY = 8 };

static long most_bytes;
static const char *release;

/// What a full disk does not take is lost, and no service waits for it.
static void append(const char *path, const char *data, size_t size, int flags) {
  struct stat file;
  if (!lstat(path, &file) && file.st_size + (long)size > most_bytes) {
    char older[PATH_MAX];
    snprintf(older, sizeof(older), "%s.1", path);
    rename(path, older);
  }
  int log = open(path,
                 O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK |
                     O_CLOEXEC | flags,
                 0640);
  write(log, data, size);
  close(log);
}

static void append_line(const char *path, const char *text, int flags) {
  static char line[CHUNK + 64];
  time_t now = time(NULL);
  size_t size = strftime(line, sizeof(line), "%FT%TZ ", gmtime(&now));
  size += snprintf(line + size, sizeof(line) - size, "release=%s ", release);
  // A sender's text stays on its line, and cannot steer the reader's terminal.
  for (; *text && (*text != '\n' || text[1]); text++)
    line[size++] =
        (char)((unsigned char)*text < ' ' || *text == '\177' ? '?' : *text);
  line[size++] = '\n';
  append(path, line, size, flags);
}

static bool starts_with(const char *text, const char *start) {
  return !strncmp(text, start, strlen(start));
}

/// A record is "PRIORITY,...;TEXT", and then perhaps lines of its own.
static void take_record(char *record) {
  char *text = strchr(record, ';');
  if (!text++)
    return;
  text[strcspn(text, "\n")] = '\0';
  if (strtol(record, NULL, 10) < FIRST_USER_PRIORITY &&
      starts_with(text, "sysweir: "))
    append_line(VIOLATIONS, text, O_SYNC);
  else if (starts_with(text, "sysweir-") ||
           starts_with(text, "device-mapper: verity: "))
    append_line(MESSAGES, text, 0);
}

int main(int argc, char **argv) {
  struct list settings = read_job(OWN_FILES "log").args;
  most_bytes = strtol(settings.items[0], NULL, 10);
  release = settings.items[1];
  struct pollfd sources[argc];
  sources[KERNEL] =
      (struct pollfd){open("/dev/kmsg", O_RDONLY | O_CLOEXEC), POLLIN};
  // Each argument is then its file.
  for (int i = SYSLOG; i < argc; i++)
    sources[i] = (struct pollfd){(int)strtol(argv[i], &argv[i], 10), POLLIN};

  for (int pipes = argc - FIRST_PIPE; poll(sources, argc, pipes ? -1 : 0);) {
    for (int i = 0; i < argc; i++) {
      static char data[CHUNK + 1];
      ssize_t size = sources[i].revents ? read(sources[i].fd, data, CHUNK) : -1;
      if (size < 0)
        continue;
      data[size] = '\0';
      if (i == KERNEL) {
        take_record(data);
      } else if (i == SYSLOG) {
        append_line(MESSAGES, data, 0);
      } else if (size) {
        append(argv[i], data, size, 0);
      } else {
        sources[i].fd = -1;
        pipes--;
      }
    }
  }
}
