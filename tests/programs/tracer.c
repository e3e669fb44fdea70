// tracer HOW PROGRAM: runs PROGRAM under ptrace, and stops at each system call.
//
//   syscalls   no more than that
//   inject     skips every getuid
//   replace    makes a getgid of every getuid
//   steps      stops at each instruction
//   0xADDRESS  goes on from there after a breakpoint
#include "../cases/case.h"
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

static void replace_getuid(pid_t child, int number) {
  struct user_regs_struct registers;
  struct iovec all = {&registers, sizeof(registers)};
  CHECK(ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &all) == 0);
#ifdef __x86_64__
  if (registers.orig_rax == SYS_getuid) {
    registers.orig_rax = number;
    CHECK(ptrace(PTRACE_SETREGSET, child, NT_PRSTATUS, &all) == 0);
  }
#else
  if (registers.regs[8] == SYS_getuid)
    CHECK(ptrace(PTRACE_SETREGSET, child, NT_ARM_SYSTEM_CALL,
                 &(struct iovec){&number, sizeof(number)}) == 0);
#endif
}

static void move_to(pid_t child, uint64_t address) {
  struct user_regs_struct registers;
  struct iovec all = {&registers, sizeof(registers)};
  CHECK(ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &all) == 0);
#ifdef __x86_64__
  registers.rip = address;
#else
  registers.pc = address;
#endif
  CHECK(ptrace(PTRACE_SETREGSET, child, NT_PRSTATUS, &all) == 0);
}

static int is_at_breakpoint(pid_t child) {
  siginfo_t info;
  return !ptrace(PTRACE_GETSIGINFO, child, 0, &info) &&
         info.si_signo == SIGTRAP &&
         (info.si_code == SI_KERNEL || info.si_code == TRAP_BRKPT);
}

int main(int argc, char **argv) {
  pid_t child = fork();
  if (!child) {
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    execv(argv[2], argv + 2);
    _exit(CASE_BROKEN);
  }

  int stops = 0, status = 0;
  for (; WIFSTOPPED(status = status_of(child)); stops++) {
    if (!strcmp(argv[1], "inject"))
      replace_getuid(child, -1);
    if (!strcmp(argv[1], "replace"))
      replace_getuid(child, SYS_getgid);
    if (argv[1][0] == '0' && is_at_breakpoint(child))
      move_to(child, strtoul(argv[1], NULL, 0));
    int pending = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
    CHECK(ptrace(strcmp(argv[1], "steps") ? PTRACE_SYSCALL : PTRACE_SINGLESTEP,
                 child, 0, pending) == 0);
  }
  printf("%d stops\n", stops);
  return status != 0;
}
