// SPDX-License-Identifier: MIT

#include "job.h"
#include <stdio.h>
#include <stdlib.h>

static void append(struct list *list, char *item) {
  char **items =
      (char **)reallocarray((void *)list->items, list->count + 2, sizeof(item));
  if (!items)
    fail("read the job");
  items[list->count++] = item;
  items[list->count] = NULL;
  list->items = items;
}

/// Each entry is a letter that says what it is, a value, and a null byte.
struct job read_job(const char *path) {
  struct job job = {0};
  FILE *file = fopen(path, "re");
  if (!file)
    fail("open the job");

  for (;;) {
    char *value = NULL;
    size_t size = 0;
    int kind = getc(file);
    if (kind == EOF || getdelim(&value, &size, '\0', file) < 0)
      break;
    switch (kind) {
    case 'a':
      append(&job.args, value);
      break;
    case 'e':
      append(&job.environment, value);
      break;
    case 'w':
      append(&job.writable, value);
      break;
    case 'i':
      append(&job.ids, value);
      break;
    case 'd':
      job.directory = value;
      break;
    case 't':
      job.tools = value;
      break;
    default:
      fail("understand the job");
    }
  }
  fclose(file);
  return job;
}
