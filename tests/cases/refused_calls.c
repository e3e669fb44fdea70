// ENOSYS leads to an older call, and an outer seccomp filter answers with an
// errno.
#include "case.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

enum { FUTURE_SYSCALL = 590 };

static void refuse(unsigned number, unsigned error) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
              &(struct sock_fprog){COUNT(steps), steps}) == 0);
}

int main(void) {
  struct rlimit limit;
  CHECK(syscall(FUTURE_SYSCALL) < 0 && errno == ENOSYS);
  CHECK(syscall(-1) < 0);
  refuse(SYS_prlimit64, ENOSYS);
  refuse(SYS_socket, EINVAL);
  refuse(SYS_getppid, EPERM);
  CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  CHECK(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) < 0);
  CHECK(syscall(SYS_getppid) < 0 && errno == EPERM);
  puts("done");
}
