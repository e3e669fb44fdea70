// Arguments that are not what they seem: rubbish above an int and in registers
// that a variadic call leaves unused, flags from outside, libc's second tries,
// and a restarted call whose registers the kernel has changed.
//
// flags: -O2 -flto
// runs: 0 2048
#include "case.h"
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>

static volatile long rubbish = 0x5a5a5a5a00000000;
static int channel[2];

NOINLINE static void soil(long a, long b, long c, long d, long e, long f) {
  __asm__ volatile("" ::"r"(a), "r"(b), "r"(c), "r"(d), "r"(e), "r"(f));
}
#define SOILED(call)                                                           \
  (soil(rubbish, rubbish, rubbish, rubbish, rubbish, rubbish), call)

static void upper_halves(void) {
  CHECK(syscall(SYS_socket, rubbish | AF_UNIX, 0x100000000 | SOCK_DGRAM,
                rubbish) >= 0);
  CHECK(syscall(SYS_fcntl, rubbish, rubbish | F_GETFD) >= 0);
  // As an int it is negative, and as the kernel reads it it is not.
  CHECK(ioctl(channel[0], (int)0x80045430, &(int){0}) < 0);
  CHECK(syscall(SYS_openat, (unsigned)AT_FDCWD, "/", O_RDONLY) >= 0);
}

static void unused_registers(void) {
  char name[16];
  CHECK(SOILED(open("/", O_RDONLY)) >= 0);
  CHECK(SOILED(fcntl(channel[0], F_GETFL)) >= 0);
  CHECK(SOILED(ioctl(channel[0], FIOCLEX)) == 0);
  CHECK(SOILED(prctl(PR_GET_NAME, name)) == 0);
}

NOINLINE static int open_with(int flags) {
  return open("/dev/null", flags | O_CLOEXEC);
}

static void flags_from_outside(int configured) {
  CHECK(open_with(configured | O_WRONLY) >= 0);
  CHECK(open_with(configured & O_NONBLOCK) >= 0);
  CHECK(socket(AF_UNIX, SOCK_STREAM | (configured ? SOCK_NONBLOCK : 0), 0) >=
        0);
  CHECK(fcntl(channel[1], F_SETFL, fcntl(channel[1], F_GETFL) ^ configured) ==
        0);
  FILE *stream = fopen("/dev/null", configured ? "r+" : "re");
  CHECK(stream && fclose(stream) == 0);
}

/// musl takes EINVAL for an old kernel, and tries again without the flags.
static void second_tries(void) {
  CHECK(socket(AF_UNIX, 15 | SOCK_CLOEXEC, 0) < 0);
  CHECK(socketpair(AF_UNIX, 15 | SOCK_NONBLOCK, 0, (int[2]){0}) < 0);
  CHECK(fcntl(channel[0], F_DUPFD_CLOEXEC, -1) < 0);
}

static void feed(int number) { CHECK(write(channel[1], "x", 1) == 1); }

/// The result overwrites the first argument on AArch64, and the number on
/// x86-64.
static void restarts(void) {
  handle(SIGALRM, feed, SA_RESTART);
  CHECK(dup2(channel[0], 100) == 100);
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 50000}}, NULL);
  CHECK(read(100, &(char){0}, 1) == 1);

  pid_t parent = getpid(), child = fork();
  if (child == 0) {
    usleep(20000);
    kill(parent, SIGSTOP);
    usleep(20000);
    _exit(kill(parent, SIGCONT));
  }
  CHECK(poll(NULL, 0, 100) == 0 && status_of(child) == 0);
}

int main(int argc, char **argv) {
  CHECK(pipe(channel) == 0);
  upper_halves();
  unused_registers();
  flags_from_outside(atoi(argv[1]));
  second_tries();
  restarts();
  puts("done");
}
