// inject_call PROGRAM...: runs it, but first writes code over its entry point
// that calls exit_group(0). Ends as a shell says that the program did.
#define _GNU_SOURCE
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__
// xor %edi, %edi; mov $231, %eax; syscall
static const unsigned long code[] = {0x0f000000e7b8ff31, 0x05};
#define PC rip
#else
// mov x0, #0; mov x8, #94; svc #0
static const unsigned long code[] = {0xd2800bc8d2800000, 0xd4000001};
#define PC pc
#endif

int main(int count, char **words) {
  int status;
  pid_t child = fork();
  if (!child) {
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    execv(words[1], words + 1);
    _exit(125);
  }
  struct user_regs_struct registers;
  struct iovec room = {&registers, sizeof(registers)};
  wait(&status);
  if (ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &room) ||
      ptrace(PTRACE_POKETEXT, child, registers.PC, code[0]) ||
      ptrace(PTRACE_POKETEXT, child, registers.PC + sizeof(long), code[1]) ||
      ptrace(PTRACE_DETACH, child, 0, 0))
    return 125;
  wait(&status);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
