// SPDX-License-Identifier: MIT
//
// visits LOG PROGRAM [ARG...]: traces it and all that it starts. Each line of
// LOG is a thread's ID and one of these:
//
//   call SITE NUMBER PATH  the site is from the program's load base
//   restart                the call was interrupted, and may be made again
//   resume                 restart_syscall goes on with it instead
//   signal, sigreturn      a handler begins, and ends
//   child ID, exec

#include "bench.h"
#include <limits.h>
#include <signal.h>
#include <sys/ptrace.h>

// After the other, whose macros it redefines.
#include <linux/ptrace.h>

#ifdef __x86_64__
enum { SYSCALL_SIZE = 2 };
#else
enum { SYSCALL_SIZE = 4 };
#endif
enum { MOST_PIDS = 1 << 15, SYSCALL_STOP = SIGTRAP | 0x80 };
/// The kernel's ERESTARTSYS and its like, which only a tracer sees.
enum { FIRST_RESTART = 512, LAST_RESTART = 516 };

static struct program {
  char *path;
  unsigned long base;
} programs[MOST_PIDS];

static struct program program_of(pid_t pid) {
  char name[64], path[PATH_MAX] = {0}, first[32] = {0};
  snprintf(name, sizeof(name), "/proc/%d/exe", pid);
  CHECK(readlink(name, path, sizeof(path) - 1) > 0);
  snprintf(name, sizeof(name), "/proc/%d/maps", pid);
  FILE *maps = fopen(name, "r");
  CHECK(maps);
  // A static PIE lies among its own mappings.
  char line[PATH_MAX + 128];
  while (!*first && fgets(line, sizeof(line), maps))
    if (strstr(line, path))
      memcpy(first, line, sizeof(first) - 1);
  fclose(maps);
  return (struct program){strdup(path), strtoul(first, NULL, 16)};
}

static int is_caught(pid_t pid, int signal) {
  char name[64], line[256];
  unsigned long caught = 0;
  snprintf(name, sizeof(name), "/proc/%d/status", pid);
  FILE *status = fopen(name, "r");
  CHECK(status);
  while (fgets(line, sizeof(line), status))
    if (!strncmp(line, "SigCgt:", strlen("SigCgt:")))
      caught = strtoul(line + strlen("SigCgt:"), NULL, 16);
  fclose(status);
  return (caught >> (signal - 1) & 1) != 0;
}

static void record(FILE *log, pid_t pid) {
  struct ptrace_syscall_info call;
  if (ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call) < 0)
    return;
  if (call.op != PTRACE_SYSCALL_INFO_ENTRY) {
    if (-call.exit.rval >= FIRST_RESTART && -call.exit.rval <= LAST_RESTART)
      fprintf(log, "%d restart\n", pid);
    return;
  }
  if (call.entry.nr == SYS_restart_syscall) {
    fprintf(log, "%d resume\n", pid);
    return;
  }
  struct program *program = &programs[pid];
  if (!program->path)
    *program = program_of(pid);
  fprintf(log, "%d call %llu %llu %s\n", pid,
          call.instruction_pointer - SYSCALL_SIZE - program->base,
          call.entry.nr, program->path);
  if (call.entry.nr == SYS_rt_sigreturn)
    fprintf(log, "%d sigreturn\n", pid);
}

int main(int argc, char **argv) {
  CHECK(argc > 2);
  FILE *log = fopen(argv[1], "we");
  pid_t first = fork();
  if (first == 0) {
    raise(SIGSTOP);
    execv(argv[2], argv + 2);
    err(1, "%s", argv[2]);
  }
  CHECK(log && waitpid(first, NULL, WUNTRACED) == first);
  CHECK(ptrace(PTRACE_SEIZE, first, 0,
               PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK |
                   PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                   PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL) == 0);
  CHECK(kill(first, SIGCONT) == 0);

  for (;;) {
    int status = 0;
    pid_t pid = waitpid(-1, &status, __WALL);
    CHECK(pid > 0 && pid < MOST_PIDS);
    int event = status >> 16, signal = WSTOPSIG(status);
    if (!WIFSTOPPED(status) && pid == first)
      return fclose(log) || status;
    if (!WIFSTOPPED(status) || event == PTRACE_EVENT_EXEC) {
      free(programs[pid].path);
      programs[pid].path = NULL;
      fprintf(log, "%d exec\n", pid);
    } else if (signal == SYSCALL_STOP) {
      record(log, pid);
    } else if (event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_CLONE) {
      unsigned long child = 0;
      CHECK(ptrace(PTRACE_GETEVENTMSG, pid, 0, &child) == 0);
      fprintf(log, "%d child %lu\n", pid, child);
    } else if (!event && is_caught(pid, signal)) {
      fprintf(log, "%d signal\n", pid);
    }
    ptrace(PTRACE_SYSCALL, pid, 0,
           event || signal == SYSCALL_STOP ? 0 : signal);
  }
}
