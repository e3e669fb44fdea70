// SPDX-License-Identifier: MIT
//
// An image's first process. It starts the logger, the network and the services
// in order, starts again one that fails, and shuts down on the signals that
// BusyBox's commands send.

#define _GNU_SOURCE
#include "../../run/guest/job.h"
#include "../../run/guest/system.h"
#include "layout.h"
#include "say.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/sysweir.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define SERVICES OWN_FILES "services"
#define AGENT OWN_PROGRAMS "agent"
#define LOG OWN_PROGRAMS "log"
#define NETWORK OWN_PROGRAMS "network"
#define UPDATE "/usr/sbin/sysweir-update"
#define CONSOLE "/dev/console"

enum {
  TICK_MICROSECONDS = 20000,
  PORT_TICKS = 3000,
  PORT_TRIES = 3,
  STOP_TICKS = 250,
  /// For so long after the last has started, no service of a new release may
  /// fail.
  TRIAL_SECONDS = 5
};

struct service {
  const char *name;
  struct job job;
  /// Opened once, so that a file put in the place of one never counts.
  struct sysweir_run *files;
  size_t file_count;
  /// To the logger. Both ends stay open here, so that either may be started
  /// again.
  int output[2];
  pid_t pid;
  unsigned restarts;
};

static struct service *services;
static int service_count;
static pid_t agent, logger;
/// The logger ends once this and the services' pipes are closed.
static int lifeline[2];
static int syslog_socket;
static bool has_failed;

static _Noreturn void shut_down(int how);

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
  if (!service.files || pipe2(service.output, O_CLOEXEC))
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

static bool is_on_console(const struct service *service) {
  return !strcmp(service->job.output, CONSOLE);
}

static void add_source(char **words, int from, const char *file) {
  fcntl(from, F_SETFD, 0);
  if (asprintf(words, "%d%s", from, file) < 0)
    fail(LOG);
}

static void start_logger(unsigned delay) {
  logger = fork();
  if (logger)
    return;
  sleep(delay);
  char **words = (char **)calloc(service_count + 4, sizeof(*words)),
       **next = words;
  if (!words)
    fail(LOG);
  *next++ = LOG;
  add_source(next++, syslog_socket, "");
  add_source(next++, lifeline[0], "");
  for (struct service *s = services; s < services + service_count; s++)
    if (!is_on_console(s))
      add_source(next++, s->output[0], s->job.output);
  execv(LOG, words);
  fail(LOG);
}

static void open_logs(void) {
  struct sockaddr_un address = {AF_UNIX, "/dev/log"};
  syslog_socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (bind(syslog_socket, (struct sockaddr *)&address, sizeof(address)) ||
      chmod(address.sun_path, 0666) || pipe2(lifeline, O_CLOEXEC))
    fail(address.sun_path);
  start_logger(0);
}

/// Returns its status.
static int run(const char *program, const char *word) {
  int status = 0;
  pid_t child = fork();
  if (!child) {
    execl(program, program, word, NULL);
    fail(program);
  }
  return waitpid(child, &status, 0) == child ? shell_status(status) : -1;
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
  int output =
      is_on_console(service) ? open(CONSOLE, flags) : service->output[1];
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
      shut_down(RB_POWER_OFF);
    if (ended == logger)
      start_logger(1);
    for (struct service *s = services; s < services + service_count; s++) {
      // A console comes back when its user leaves.
      if (s->pid != ended || (!status && !is_on_console(s)))
        continue;
      say("%s ended with status %d and is started again: see %s", s->name,
          shell_status(status), s->job.output);
      s->restarts++;
      has_failed |= status;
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
      has_failed = true;
      return;
    }
    usleep(TICK_MICROSECONDS);
  }
}

static int is_visible(const struct dirent *entry) {
  return entry->d_name[0] != '.';
}

/// A file's name is a number that gives the order, a hyphen, and the service's.
static void read_services(void) {
  struct dirent **files = NULL;
  int count =
      chdir(SERVICES) ? -1 : scandir(".", &files, is_visible, alphasort);
  services = count < 0 ? NULL : calloc(count + 1, sizeof(*services));
  if (!services)
    fail(SERVICES);
  for (int i = 0; i < count; i++)
    services[service_count++] = read_service(files[i]->d_name);
  chdir("/");
}

static void start_services(void) {
  for (struct service *s = services; s < services + service_count; s++) {
    start(s, 0);
    if (s->job.port)
      await_port(s);
  }
}

/// A release that an update has brought stays only if its services come up.
static void end_trial(void) {
  enum { GIVEN_UP = 3 };
  if (!access(BOOT_DEVICE, F_OK) &&
      run(UPDATE, has_failed ? "--give-up" : "--keep") == GIVEN_UP)
    shut_down(RB_AUTOBOOT);
}

static void name_host(void) {
  char name[HOST_NAME_MAX + 2] = "";
  int file = open("/etc/hostname", O_RDONLY | O_CLOEXEC);
  read(file, name, sizeof(name) - 1);
  close(file);
  sethostname(name, strcspn(name, "\r\n"));
}

static _Noreturn void shut_down(int how) {
  close(lifeline[1]);
  for (struct service *s = services; s < services + service_count; s++)
    close(s->output[1]);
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
  // And with it all of the data partition.
  mount(NULL, "/var", NULL, MS_REMOUNT | MS_RDONLY, NULL);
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
  name_host();
  start_loopback();
  read_services();
  open_logs();
  if (!access(NETWORK, F_OK))
    has_failed = run(NETWORK, NULL);
  start_services();
  alarm(TRIAL_SECONDS);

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
    if (received == SIGALRM)
      end_trial();
  }
}
