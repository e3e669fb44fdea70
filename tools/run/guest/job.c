// SPDX-License-Identifier: MIT

#define _GNU_SOURCE
#include "job.h"
#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_RUN = 126, NOT_FOUND = 127, SIGNALLED = 128 };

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
    case 'r':
      append(&job.runs, value);
      break;
    case 'l':
      append(&job.interpreters, value);
      break;
    case 'n':
      job.denial = value;
      break;
    case 'd':
      job.directory = value;
      break;
    case 't':
      job.tools = value;
      break;
    case 'y':
      job.terminal = value;
      break;
    case 'o':
      job.output = value;
      break;
    case 'p':
      job.port = value;
      break;
    case 'c':
      job.closed = value;
      break;
    default:
      fail("understand the job");
    }
  }
  fclose(file);
  return job;
}

static void become_user(const struct list *ids) {
  if (!ids->count)
    return;
  gid_t groups[ids->count];
  for (size_t i = 0; i < ids->count; i++)
    groups[i] = strtoul(ids->items[i], NULL, 10);
  // So that it may reopen them, as /dev/stdout. /dev/null is everybody's.
  struct stat file;
  for (int fd = 0; fd < 3; fd++)
    if (!fstat(fd, &file) && (!S_ISCHR(file.st_mode) || isatty(fd)))
      fchown(fd, groups[0], groups[1]);
  if (setgroups(ids->count - 1, groups + 1) || setgid(groups[1]) ||
      setuid(groups[0]))
    fail("change the user");
}

void become(const struct job *job, const int streams[3]) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  setsid();
  for (int fd = 0; fd < 3; fd++)
    dup2(streams[fd], fd);
  if (isatty(STDIN_FILENO))
    ioctl(STDIN_FILENO, TIOCSCTTY, 0);
  become_user(&job->ids);
  for (const char *digit = job->closed; digit && *digit; digit++)
    close(*digit - '0');
  while (!job->args.count)
    pause();

  environ = job->environment.items;
  execvp(job->args.items[0], job->args.items);
  int status = errno == ENOENT ? NOT_FOUND : CANNOT_RUN;
  fprintf(stderr, "sysweir-run: cannot run %s: %s\n", job->args.items[0],
          strerror(errno));
  _exit(status);
}

int shell_status(int status) {
  return WIFSIGNALED(status) ? SIGNALLED + WTERMSIG(status)
                             : WEXITSTATUS(status);
}
