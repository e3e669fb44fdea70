// SPDX-License-Identifier: MIT
//
// An image's first process. It starts the services in order, starts again one
// that fails, and shuts down on the signals that BusyBox's commands send.

#define _GNU_SOURCE
#include "../../run/guest/job.h"
#include "../../run/guest/system.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sysweir.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SERVICES "/etc/sysweir/services"
#define AGENT "/usr/lib/sysweir/agent"

enum {
  TICK_MICROSECONDS = 20000,
  PORT_TICKS = 3000,
  PORT_TRIES = 3,
  STOP_TICKS = 250
};

struct service {
  const char *name;
  struct job job;
  /// Opened once, so that a file put in the place of one never counts.
  struct sysweir_run *files;
  size_t file_count;
  pid_t pid;
  unsigned restarts;
};

static struct service *services;
static int service_count;
static pid_t agent;

static __attribute__((format(printf, 1, 2))) void say(const char *format, ...) {
  char text[512];
  va_list values;
  va_start(values, format);
  vsnprintf(text, sizeof(text), format, values);
  va_end(values);
  int log = open("/dev/kmsg", O_WRONLY | O_CLOEXEC);
  dprintf(log < 0 ? STDERR_FILENO : log, "sysweir-init: %s\n", text);
  close(log);
}

void fail(const char *what) {
  say("%s: %s", what, strerror(errno));
  _exit(1);
}

static void open_files(struct service *service, const struct list *paths,
                       unsigned flags) {
  for (size_t i = 0; i < paths->count; i++)
    service->files[service->file_count++] =
        (struct sysweir_run){open(paths->items[i], O_PATH | O_CLOEXEC), flags};
}

static struct service read_service(const char *file) {
  const char *hyphen = strchr(file, '-');
  struct service service = {hyphen ? hyphen + 1 : file, read_job(file)};
  const struct job *job = &service.job;
  service.files = calloc(job->runs.count + job->interpreters.count + 1,
                         sizeof(*service.files));
  if (!service.files)
    fail(file);
  open_files(&service, &job->runs, 0);
  open_files(&service, &job->interpreters, SYSWEIR_RUN_AS_INTERPRETER);
  return service;
}

static void bind_descendants(const struct service *service) {
  if (service->file_count &&
      prctl(PR_SET_RUNS, service->files, service->file_count, 0L, 0L))
    fail("limit what it runs");
  const char *digits = service->job.denial;
  if (!digits)
    return;
  unsigned char program[strlen(digits) / 2];
  for (size_t i = 0; i < sizeof(program); i++)
    program[i] =
        strtoul((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
  if (prctl(PR_SET_DENIAL, program, sizeof(program), 0L, 0L))
    fail("deny its calls");
}

static void start(struct service *service, unsigned delay) {
  service->pid = fork();
  if (service->pid)
    return;
  sleep(delay);
  // One under /run or /tmp is not there yet.
  char **ids = service->job.ids.items;
  if (!mkdir(service->job.directory, 0755))
    chown(service->job.directory, strtoul(ids[0], NULL, 10),
          strtoul(ids[1], NULL, 10));
  int flags = O_RDWR | O_CLOEXEC | O_NOCTTY;
  int output = open(service->job.output, flags | O_CREAT | O_APPEND, 0640);
  if (output < 0 || chdir(service->job.directory))
    fail(output < 0 ? service->job.output : service->job.directory);
  int input = isatty(output) ? output : open("/dev/null", flags);
  bind_descendants(service);
  become(&service->job, (int[]){input, output, output});
}

static void reap(void) {
  int status = 0;
  for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended == agent)
      reboot(RB_POWER_OFF);
    for (struct service *s = services; s < services + service_count; s++) {
      // A console comes back when its user leaves.
      if (s->pid != ended ||
          (!status && strcmp(s->job.output, "/dev/console") != 0))
        continue;
      say("%s ended with status %d and is started again: see %s", s->name,
          shell_status(status), s->job.output);
      s->restarts++;
      start(s, 1);
    }
  }
}

static bool accepts(const char *port) {
  struct sockaddr_in address = {.sin_family = AF_INET,
                                .sin_port = htons(strtoul(port, NULL, 10)),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
  int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  bool is_up = !connect(probe, (struct sockaddr *)&address, sizeof(address));
  close(probe);
  return is_up;
}

static void await_port(const struct service *service) {
  for (int tick = 0; !accepts(service->job.port); tick++) {
    reap();
    if (service->restarts >= PORT_TRIES || tick == PORT_TICKS) {
      say("%s does not listen on port %s", service->name, service->job.port);
      return;
    }
    usleep(TICK_MICROSECONDS);
  }
}

static int is_visible(const struct dirent *entry) {
  return entry->d_name[0] != '.';
}

/// A file's name is a number that gives the order, a hyphen, and the service's.
static void start_services(void) {
  struct dirent **files = NULL;
  int count =
      chdir(SERVICES) ? -1 : scandir(".", &files, is_visible, alphasort);
  services = count < 0 ? NULL : calloc(count + 1, sizeof(*services));
  if (!services)
    fail(SERVICES);
  for (int i = 0; i < count; i++) {
    services[service_count++] = read_service(files[i]->d_name);
    start(&services[i], 0);
    if (services[i].job.port)
      await_port(&services[i]);
  }
  chdir("/");
}

static _Noreturn void shut_down(int how) {
  kill(-1, SIGTERM);
  for (int tick = 0; tick < STOP_TICKS;) {
    pid_t ended = waitpid(-1, NULL, WNOHANG);
    if (ended < 0)
      break;
    if (ended)
      continue;
    usleep(TICK_MICROSECONDS);
    tick++;
  }
  kill(-1, SIGKILL);
  sync();
  mount(NULL, "/", NULL, MS_REMOUNT | MS_RDONLY, NULL);
  reboot(how);
  fail("shut down");
}

int main(int argc, char **argv) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  umask(022);
  mount_kernel_files();
  mount_on("/tmp", "tmpfs", "tmpfs", MS_NOSUID | MS_NODEV, "");
  mount_on("/run", "tmpfs", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755");
  mount_on("/run/lock", "tmpfs", "tmpfs", MS_NOSUID | MS_NODEV, "");
  sethostname("sysweir", strlen("sysweir"));
  start_loopback();
  start_services();

  agent = argc > 1 && !strcmp(argv[1], "--agent") ? fork() : -1;
  if (!agent) {
    execl(AGENT, AGENT, NULL);
    fail(AGENT);
  }
  for (;;) {
    int received = sigwaitinfo(&all, NULL);
    if (received == SIGTERM || received == SIGUSR1 || received == SIGUSR2)
      shut_down(received == SIGTERM ? RB_AUTOBOOT : RB_POWER_OFF);
    reap();
  }
}
