// SPDX-License-Identifier: MIT
//
// Runs one program, and carries its streams, its status and the kernel's log
// over one serial port, in the frames that sysweir_run/channel.py reads.

#define _GNU_SOURCE
#include "relay.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum frame {
  FRAME_READY = 'r',
  FRAME_STDOUT = '1',
  FRAME_STDERR = '2',
  FRAME_LOG = 'k',
  FRAME_CHANGES = 'c',
  FRAME_STATUS = 's',
  FRAME_FAILURE = 'f',
};

/// A frame from the host is always input, and an empty one ends it.
struct header {
  uint32_t kind, size;
};

enum { CHUNK = 1 << 16 };

static int port = -1;

static bool write_all(int fd, const void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t step = write(fd, (const char *)data + done, size - done);
    // A terminal's input shares the flags of its output.
    if (step < 0 && errno == EAGAIN)
      poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
    else if (step <= 0)
      return false;
    else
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
  // The guest stops when we end, and the host reports that.
  if (!write_all(port, &header, sizeof(header)) || !write_all(port, data, size))
    _exit(1);
}

static _Noreturn void finish(enum frame kind, const void *data, size_t size) {
  send_frame(kind, data, size);
  // An image's init then shuts down, so that its disk is left clean.
  while (getpid() == 1)
    pause();
  _exit(0);
}

void fail(const char *what) {
  char text[512];
  snprintf(text, sizeof(text), "%s: %s", what, strerror(errno));
  fprintf(stderr, "init: %s\n", text);
  finish(FRAME_FAILURE, text, strlen(text));
}

/// The port's number depends on how many devices come before it.
void open_port(void) {
  for (unsigned attempt = 0; port < 0; attempt++) {
    char path[32];
    snprintf(path, sizeof(path), "/dev/vport%up1", attempt % 64);
    port = open(path, O_RDWR | O_CLOEXEC);
    if (attempt % 64 == 63)
      usleep(1000);
  }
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
  // A terminal says EIO once nobody has it open.
  if (!size || (size < 0 && errno == EIO))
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
      return shell_status(status);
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
  // In an image they are its services, which init ends.
  if (getpid() == 1) {
    kill(-1, SIGKILL);
    while (wait(NULL) > 0)
      ;
    sync();
  }
  for (int i = 0; i < SOURCES; i++)
    while (forward(&watched[i], kinds[i]))
      ;
  return status;
}

/// Element 0 of each is the end that is read.
static void use_terminal(const char *size, int input[2], int output[2]) {
  char *rest = NULL;
  struct winsize window = {.ws_row = strtoul(size, &rest, 10)};
  window.ws_col = strtoul(rest, NULL, 10);
  int outer = -1, inner = -1;
  if (openpty(&outer, &inner, NULL, NULL, &window))
    fail("make a terminal");
  dup3(inner, input[0], O_CLOEXEC);
  dup3(outer, input[1], O_CLOEXEC);
  dup3(outer, output[0], O_CLOEXEC);
  dup3(inner, output[1], O_CLOEXEC);
  close(outer);
  close(inner);
}

void serve(const struct job *job, const char *(*describe_changes)(void)) {
  if (chdir(job->directory))
    fail(job->directory);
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
  if (job->terminal)
    use_terminal(job->terminal, input, output);

  pid_t program = fork();
  if (!program)
    become(job,
           (int[]){input[0], output[1], job->terminal ? output[1] : errors[1]});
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
  const char *changes = describe_changes ? describe_changes() : NULL;
  if (changes)
    send_frame(FRAME_CHANGES, changes, strlen(changes));
  finish(FRAME_STATUS, &status, 1);
}
