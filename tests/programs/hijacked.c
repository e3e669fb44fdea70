// A server with two deliberate flaws: a request can call any address, and write
// to any. Each line of its input is a request, and it answers with a number.
//
//   m, s, r, u, i, x  its honest work; see obey()
//   p                 prints the thread's status
//   t TEXT            keeps a string
//   + TARGET ARG...   adds a call to a chain
//   ! N               makes the chain's calls, and answers for the Nth
//   h N               the same, inside a signal handler, which gives up if
//   there are none = TO FROM ADD     *TO = *FROM + ADD
#include "../cases/case.h"
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { PAGE = 65536, ARGUMENTS = 6, LONGEST_CHAIN = 16 };
typedef int function(long, long, long, long, long, long);

_Alignas(PAGE) char arena[PAGE];
char text[256];
long zero;
jmp_buf bad_configuration, bad_request;
void *volatile first_frame;

static long words[1 + ARGUMENTS], chain[LONGEST_CHAIN][COUNT(words)];
static int chain_length;
static volatile int is_serving;

static void answer(int result) {
  printf("%d\n", result == -1 ? errno : 0);
  fflush(stdout);
}

static void call_anything(void) {
  int error = 0;
  for (int i = 0; i < chain_length; i++) {
    long *link = chain[i];
    if (((function *)link[0])(link[1], link[2], link[3], link[4], link[5],
                              link[6]) == -1 &&
        i == words[0])
      error = errno;
  }
  chain_length = 0;
  errno = error;
  answer(-1);
}

static void on_signal(int number, siginfo_t *info, void *context) {
  if (!is_serving)
    first_frame = context;
  else if (chain_length)
    call_anything();
  else
    longjmp(bad_request, 1);
}

NOINLINE static int show(const char *path, int to) {
  char contents[4096];
  int file = open(path, O_RDONLY);
  ssize_t size = read(file, contents, sizeof(contents));
  close(file);
  return size > 0 && write(to, contents, size) < 0 ? -1 : file;
}

/// Inline, so that the signal's frame needs no return address to stay intact.
static inline __attribute__((always_inline)) void interrupt_here(long self) {
#ifdef __x86_64__
  long number = SYS_kill;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(self), "S"(SIGUSR1)
                   : "rcx", "r11", "memory");
#else
  register long x8 __asm__("x8") = SYS_kill, x0 __asm__("x0") = self,
                   x1 __asm__("x1") = SIGUSR1;
  __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1) : "memory");
#endif
}

NOINLINE static void start_up(void) {
  // Its frames, and those of serve(), leave each other intact.
  char gap[8192];
  __asm__ volatile("" : : "r"(gap));
  if (!setjmp(bad_configuration)) {
    if (show("/proc/version", -1) == 0)
      longjmp(bad_configuration, 1);
    interrupt_here(getpid());
    kill(getpid(), 0);
  }
  int result = chdir("/");
  if (is_serving) {
    answer(result);
    _exit(0);
  }
  struct sockaddr_un address = {AF_UNIX};
  CHECK(bind(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address,
             sizeof(address.sun_family)) == 0);
}

static int run_helper(void) {
  pid_t child = fork();
  if (child == 0)
    _exit(execv("/usr/bin/helper", (char *[]){"helper", NULL}) ? errno : 0);
  return status_of(child) ? -1 : 0;
}

static void obey(char *request) {
  char *rest = request + 1;
  for (size_t i = 0; i < COUNT(words); i++)
    words[i] = strtol(rest, &rest, 0);
  int waiting = 0;
  switch (request[0]) {
  case 'm':
    munmap(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0),
           PAGE);
    return answer(mprotect(arena, PAGE, PROT_READ));
  case 's':
    close(-1);
    return answer(socket(AF_UNIX, SOCK_DGRAM, 0));
  case 'r':
    return answer(show("/proc/version", -1) + 1);
  case 'u':
    return answer(unshare(CLONE_FILES));
  case 'i':
    return answer(ioctl(STDIN_FILENO, FIONREAD, &waiting));
  case 'x':
    return answer(run_helper());
  case 'p':
    show("/proc/thread-self/status", STDOUT_FILENO);
    return;
  case 't':
    snprintf(text, sizeof(text), "%s", request + 2);
    return;
  case '+':
    memcpy(chain[chain_length++], words, sizeof(words));
    return;
  case '!':
    return call_anything();
  case 'h':
    kill(getpid(), SIGUSR1);
    return;
  case '=':
    *(long *)words[0] = *(long *)words[1] + words[2];
    return;
  default:
    longjmp(bad_request, 1);
  }
}

NOINLINE static void serve(void) {
  static char line[PAGE];
  char gap[PAGE];
  __asm__ volatile("" : : "r"(gap));
  is_serving = 1;
  setjmp(bad_request);
  for (size_t size = 0;;) {
    poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, -1);
    if (read(STDIN_FILENO, line + size, 1) != 1)
      return;
    if (line[size++] == '\n') {
      line[size - 1] = 0;
      size = 0;
      obey(line);
    }
  }
}

int main(void) {
  struct sigaction action = {.sa_sigaction = on_signal,
                             .sa_flags = SA_SIGINFO | SA_NODEFER};
  CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
  start_up();
  serve();
}
