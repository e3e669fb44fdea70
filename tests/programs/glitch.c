// Injects one fault into each run of a static AArch64 program, through ptrace.
//
//   glitch trace PROGRAM   prints the pc, the instruction and x8 at each step
//   glitch FILE PROGRAM    runs it once for each line of FILE
//
// A line is ADDRESS VISIT ACTION VALUE. Before that visit of the instruction,
// counted from 0, "pc" and "xN" set a register, and "dispatch" has the kernel
// run another call than the one that it has just judged. The answer to a line
// is the pid, the wait status, the calls that the kernel then began, and the
// output in hex.
#define _GNU_SOURCE
#include <elf.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SECONDS = 2, MOST_CALLS = 200, AT_SYSCALL = SIGTRAP | 0x80 };
static const unsigned long BREAKPOINT = 0xd4200000, WORD = 0xffffffff;

struct registers {
  unsigned long x[31], sp, pc, pstate;
};

static pid_t child;
static int status, output;

static void transfer(int request, long set, void *data, size_t size) {
  if (ptrace(request, child, set, &(struct iovec){data, size})) {
    perror("ptrace");
    exit(1);
  }
}

static struct registers get_registers(void) {
  struct registers now;
  transfer(PTRACE_GETREGSET, NT_PRSTATUS, &now, sizeof(now));
  return now;
}

/// Returns whether the child is still there.
static int resume(int request, long signal) {
  ptrace(request, child, 0, signal);
  waitpid(child, &status, 0);
  return WIFSTOPPED(status);
}

static void start(char **command) {
  output = memfd_create("output", MFD_CLOEXEC);
  child = fork();
  if (!child) {
    dup2(output, STDOUT_FILENO);
    // A fault can turn an address into data, and must end alike in each run.
    personality(ADDR_NO_RANDOMIZE);
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    execv(command[0], command);
    _exit(127);
  }
  waitpid(child, &status, 0);
  ptrace(PTRACE_SETOPTIONS, child, 0,
         PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
}

static void run_to(unsigned long address, long visit) {
  unsigned long code = ptrace(PTRACE_PEEKTEXT, child, address, 0);
  for (;;) {
    ptrace(PTRACE_POKETEXT, child, address, (code & ~WORD) | BREAKPOINT);
    resume(PTRACE_CONT, 0);
    ptrace(PTRACE_POKETEXT, child, address, code);
    if (!visit--)
      return;
    resume(PTRACE_SINGLESTEP, 0);
  }
}

static void on_alarm(int number) { kill(child, SIGKILL); }

static void follow(int dispatch) {
  int calls[MOST_CALLS], count = 0, stops = 0;
  long signal = 0;
  alarm(SECONDS);
  while (resume(PTRACE_SYSCALL, signal)) {
    signal = WSTOPSIG(status) == AT_SYSCALL ? 0 : WSTOPSIG(status);
    if (signal || stops++ % 2 || count == MOST_CALLS)
      continue;
    if (!count && dispatch >= 0)
      transfer(PTRACE_SETREGSET, NT_ARM_SYSTEM_CALL, &dispatch, sizeof(int));
    transfer(PTRACE_GETREGSET, NT_ARM_SYSTEM_CALL, &calls[count++],
             sizeof(int));
  }
  alarm(0);

  printf("%d;%d;", child, status);
  for (int i = 0; i < count; i++)
    printf(" %d", calls[i]);
  putchar(';');
  unsigned char text[256];
  for (long i = 0, size = pread(output, text, sizeof(text), 0); i < size; i++)
    printf("%02x", text[i]);
  putchar('\n');
  close(output);
}

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "trace")) {
    start(argv + 2);
    do {
      struct registers now = get_registers();
      printf("%lx %lx %lx\n", now.pc,
             ptrace(PTRACE_PEEKTEXT, child, now.pc, 0) & WORD, now.x[8]);
    } while (resume(PTRACE_SINGLESTEP, 0));
    return status != 0;
  }

  signal(SIGALRM, on_alarm);
  FILE *faults = fopen(argv[1], "r");
  char line[128];
  while (fgets(line, sizeof(line), faults)) {
    unsigned long address = strtoul(strtok(line, " "), NULL, 0);
    long visit = strtol(strtok(NULL, " "), NULL, 0);
    const char *action = strtok(NULL, " ");
    unsigned long value = strtoul(strtok(NULL, " "), NULL, 0);

    start(argv + 2);
    run_to(address, visit);
    struct registers now = get_registers();
    if (!strcmp(action, "pc"))
      now.pc = value;
    else if (action[0] == 'x')
      now.x[strtol(action + 1, NULL, 10)] = value;
    transfer(PTRACE_SETREGSET, NT_PRSTATUS, &now, sizeof(now));
    follow(strcmp(action, "dispatch") ? -1 : (int)value);
  }
}
