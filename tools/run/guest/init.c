// SPDX-License-Identifier: MIT
//
// The guest's first process. It runs one program, and carries its streams, its
// status and the kernel's log over one serial port, in the frames that
// sysweir_run/channel.py reads.

#define _GNU_SOURCE
#include "job.h"
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum frame {
  FRAME_READY = 'r',
  FRAME_STDOUT = '1',
  FRAME_STDERR = '2',
  FRAME_LOG = 'k',
  FRAME_STATUS = 's',
  FRAME_FAILURE = 'f',
};

/// A frame from the host is always input, and an empty one ends it.
struct header {
  uint32_t kind, size;
};

enum { CHUNK = 1 << 16, CANNOT_RUN = 126, NOT_FOUND = 127, SIGNALLED = 128 };

static int port = -1;

static bool write_all(int fd, const void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t step = write(fd, (const char *)data + done, size - done);
    if (step <= 0)
      return false;
    done += step;
  }
  return true;
}

static bool read_all(int fd, void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t step = read(fd, (char *)data + done, size - done);
    if (step <= 0)
      return false;
    done += step;
  }
  return true;
}

static void send_frame(enum frame kind, const void *data, size_t size) {
  struct header header = {kind, size};
  // The kernel panics when we end, and the host reports that.
  if (!write_all(port, &header, sizeof(header)) || !write_all(port, data, size))
    _exit(1);
}

static _Noreturn void finish(enum frame kind, const void *data, size_t size) {
  send_frame(kind, data, size);
  for (;;)
    pause();
}

void fail(const char *what) {
  char text[512];
  snprintf(text, sizeof(text), "%s: %s", what, strerror(errno));
  fprintf(stderr, "init: %s\n", text);
  finish(FRAME_FAILURE, text, strlen(text));
}

/// The port's number depends on how many devices come before it.
static void open_port(void) {
  mkdir("/dev", 0755);
  if (mount("devtmpfs", "/dev", "devtmpfs", 0, ""))
    fail("/dev");
  for (unsigned attempt = 0; port < 0; attempt++) {
    char path[32];
    snprintf(path, sizeof(path), "/dev/vport%up1", attempt % 64);
    port = open(path, O_RDWR | O_CLOEXEC);
    if (attempt % 64 == 63)
      usleep(1000);
  }
}

static void become_user(const struct list *ids) {
  if (!ids->count)
    return;
  gid_t groups[ids->count];
  for (size_t i = 0; i < ids->count; i++)
    groups[i] = strtoul(ids->items[i], NULL, 10);
  // So that it may reopen them, as /dev/stdout.
  for (int fd = 0; fd < 3; fd++)
    fchown(fd, groups[0], groups[1]);
  if (setgroups(ids->count - 1, groups + 1) || setgid(groups[1]) ||
      setuid(groups[0]))
    fail("change the user");
}

static _Noreturn void run_program(const struct job *job, const int streams[3]) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  setsid();
  for (int fd = 0; fd < 3; fd++)
    dup2(streams[fd], fd);
  become_user(&job->ids);

  environ = job->environment.items;
  execvp(job->args.items[0], job->args.items);
  int status = errno == ENOENT ? NOT_FOUND : CANNOT_RUN;
  fprintf(stderr, "sysweir-run: cannot run %s: %s\n", job->args.items[0],
          strerror(errno));
  _exit(status);
}

/// A process of its own, so that a program that does not read blocks nothing.
static _Noreturn void feed_input(int to) {
  static char data[CHUNK];
  struct header header;
  while (read_all(port, &header, sizeof(header)) && header.size &&
         header.size <= CHUNK && read_all(port, data, header.size) &&
         write_all(to, data, header.size))
    ;
  _exit(0);
}

/// Returns whether there may be more to read at once.
static bool forward(struct pollfd *from, enum frame kind) {
  static char data[CHUNK];
  ssize_t size = read(from->fd, data, sizeof(data));
  if (size > 0)
    send_frame(kind, data, size);
  if (!size)
    from->fd = -1;
  // The log says EPIPE when it has overrun its reader.
  return size > 0 || (size < 0 && errno == EPIPE);
}

/// Reaps every orphan too. Returns the program's status, or -1 if it lives.
static int reap(int signals, pid_t program) {
  struct signalfd_siginfo info;
  int status = 0;
  read(signals, &info, sizeof(info));
  for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
    if (ended == program)
      return WIFSIGNALED(status) ? SIGNALLED + WTERMSIG(status)
                                 : WEXITSTATUS(status);
  return -1;
}

static int relay(pid_t program, int signals, int output, int errors) {
  static const enum frame kinds[] = {FRAME_STDOUT, FRAME_STDERR, FRAME_LOG};
  enum { SOURCES = sizeof(kinds) / sizeof(*kinds) };
  struct pollfd watched[] = {{output, POLLIN, 0},
                             {errors, POLLIN, 0},
                             {open("/dev/kmsg", O_RDONLY), POLLIN, 0},
                             {signals, POLLIN, 0}};
  for (int i = 0; i < SOURCES; i++)
    if (fcntl(watched[i].fd, F_SETFL, O_NONBLOCK))
      fail("watch the program");

  int status = -1;
  while (status < 0) {
    poll(watched, SOURCES + 1, -1);
    for (int i = 0; i < SOURCES; i++)
      if (watched[i].revents)
        forward(&watched[i], kinds[i]);
    if (watched[SOURCES].revents)
      status = reap(signals, program);
  }

  // Ending the rest closes their files, which sends their writes to the host.
  kill(-1, SIGKILL);
  while (wait(NULL) > 0)
    ;
  sync();
  for (int i = 0; i < SOURCES; i++)
    while (forward(&watched[i], kinds[i]))
      ;
  return status;
}

int main(void) {
  open_port();
  struct job job = read_job("/job");
  enter_host_root(&job);
  if (chdir(job.directory))
    fail(job.directory);
  send_frame(FRAME_READY, "", 0);

  sigset_t children;
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  sigprocmask(SIG_BLOCK, &children, NULL);
  int signals = signalfd(-1, &children, SFD_CLOEXEC);
  int input[2], output[2], errors[2];
  if (signals < 0 || pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC) ||
      pipe2(errors, O_CLOEXEC))
    fail("make the program's streams");

  pid_t program = fork();
  if (!program)
    run_program(&job, (int[]){input[0], output[1], errors[1]});
  close(input[0]);
  close(output[1]);
  close(errors[1]);
  pid_t feeder = fork();
  if (!feeder)
    feed_input(input[1]);
  close(input[1]);
  if (program < 0 || feeder < 0)
    fail("start the program");

  uint8_t status = relay(program, signals, output[0], errors[0]);
  finish(FRAME_STATUS, &status, 1);
}
