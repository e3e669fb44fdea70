// SPDX-License-Identifier: MIT
//
// load PORT REQUEST-FILE ENDING SERVER [ARG...]: starts the server, and prints
// its processor time for one request. ENDING is how a good answer ends.

#include "bench.h"
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>

enum { CLIENTS = 10, WARM_UP = 50, ROUNDS = 200, PATIENCE = 2000 };

static char request[4096];
static ssize_t request_size;
static pid_t server;

// The clock of an idle guest leaps to its next timer, such as a time-out.
static void keep_guest_busy(void) {
  pid_t parent = getpid();
  if (fork() != 0)
    return;
  CHECK(syscall(SYS_sched_setscheduler, 0, SCHED_IDLE, &(int){0}) == 0);
  while (getppid() == parent)
    sched_yield();
  _exit(0);
}

static int connect_to(long port) {
  struct sockaddr_in address = {.sin_family = AF_INET,
                                .sin_port = htons(port),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
  for (int attempt = 0; attempt < PATIENCE; attempt++) {
    int client = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(client, (struct sockaddr *)&address, sizeof(address)) == 0)
      return client;
    close(client);
    usleep(10000);
  }
  err(1, "port %ld", port);
}

static void await_answer(int client, const char *ending) {
  char answer[8192];
  size_t size = 0, wanted = strlen(ending);
  while (size < wanted || memcmp(answer + size - wanted, ending, wanted) != 0) {
    ssize_t got = read(client, answer + size, sizeof(answer) - size);
    if (got <= 0) {
      warn("the server closed a connection");
      CHECK(kill(server, SIGTERM) == 0);
      await_success(server);
      exit(1);
    }
    size += got;
  }
}

static void ask(const int *clients, int rounds, const char *ending) {
  while (rounds--) {
    for (int i = 0; i < CLIENTS; i++)
      CHECK(write(clients[i], request, request_size) == request_size);
    for (int i = 0; i < CLIENTS; i++)
      await_answer(clients[i], ending);
  }
}

int main(int argc, char **argv) {
  CHECK(argc > 4);
  request_size = read(open(argv[2], O_RDONLY), request, sizeof(request));
  CHECK(request_size > 0);
  char ending[64];
  snprintf(ending, sizeof(ending), "%s\r\n", argv[3]);

  keep_guest_busy();
  // Each side runs until it blocks, so the server always finds a full queue.
  CHECK(syscall(SYS_sched_setscheduler, 0, SCHED_FIFO, &(int){1}) == 0);
  server = fork();
  if (server == 0) {
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    execv(argv[4], argv + 4);
    err(1, "%s", argv[4]);
  }
  clockid_t clock = 0;
  CHECK(server > 0 && clock_getcpuclockid(server, &clock) == 0);
  int clients[CLIENTS];
  for (int i = 0; i < CLIENTS; i++)
    clients[i] = connect_to(strtol(argv[1], NULL, 10));

  ask(clients, WARM_UP, ending);
  uint64_t start = nanoseconds(clock);
  ask(clients, ROUNDS, ending);
  printf("%.1f\n", (double)(nanoseconds(clock) - start) / (ROUNDS * CLIENTS));
  CHECK(kill(server, SIGKILL) == 0 && waitpid(server, NULL, 0) == server);
}
