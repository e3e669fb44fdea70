// tracer syscalls|inject|steps PROGRAM: runs PROGRAM under ptrace. It stops at
// each system call, or also skips every getuid, or stops at each instruction.
#include "../cases/case.h"
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

static void skip_if_getuid(pid_t child) {
  struct user_regs_struct registers;
  struct iovec all = {&registers, sizeof(registers)};
  CHECK(ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &all) == 0);
#ifdef __x86_64__
  if (registers.orig_rax == SYS_getuid) {
    registers.orig_rax = -1;
    CHECK(ptrace(PTRACE_SETREGSET, child, NT_PRSTATUS, &all) == 0);
  }
#else
  int none = -1;
  if (registers.regs[8] == SYS_getuid)
    CHECK(ptrace(PTRACE_SETREGSET, child, NT_ARM_SYSTEM_CALL,
                 &(struct iovec){&none, sizeof(none)}) == 0);
#endif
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
      skip_if_getuid(child);
    int pending = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
    CHECK(ptrace(strcmp(argv[1], "steps") ? PTRACE_SYSCALL : PTRACE_SINGLESTEP,
                 child, 0, pending) == 0);
  }
  printf("%d stops\n", stops);
  return status != 0;
}
