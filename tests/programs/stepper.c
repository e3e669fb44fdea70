// stepper STEP...: one end of an exchange of filters. It works with any libc.
//
//   try            say whether getsid, which the narrow set lacks, is allowed
//   whoami, drop   say whether it is root; become a user
//   manual         forbid getsid by hand
//   run PROGRAM N  run PROGRAM with the next N words, and wait for it
//   memfd ...      the same, from a copy in memory
//   env NAME=VALUE for the programs that it runs
#include "../cases/case.h"
#include <linux/sysweir.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>

enum { NOBODY = 65534, COPY_AT_MOST = 1 << 30 };

static void run(char **words, int count, int from_memory) {
  pid_t child = fork();
  if (child) {
    CHECK(status_of(child) == 0);
    return;
  }
  char *program = words[0], **args = words + 1;
  args[0] = program;
  args[count + 1] = NULL;
  if (from_memory) {
    int copy = memfd_create("copy", MFD_CLOEXEC);
    CHECK(sendfile(copy, open(program, O_RDONLY), NULL, COPY_AT_MOST) > 0);
    fexecve(copy, args, environ);
  } else {
    execv(program, args);
  }
  puts(errno == EACCES ? "denied" : strerror(errno));
  _exit(0);
}

static void forbid_getsid(void) {
  uint8_t allowed[XFILTER_NUMBERS / 8];
  memset(allowed, UINT8_MAX, sizeof(allowed));
  allowed[SYS_getsid / 8] &= ~(1 << SYS_getsid % 8);
  CHECK(!prctl(PR_SET_XFILTER, allowed, sizeof(allowed),
               (long)XFILTER_ACTION_ERRNO, 0L));
}

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IONBF, 0);
  for (char **word = argv + 1; *word; word++) {
    if (!strcmp(*word, "try")) {
      puts(syscall(SYS_getsid, 0) < 0 ? "narrow" : "wide");
    } else if (!strcmp(*word, "whoami")) {
      puts(geteuid() ? "user" : "root");
    } else if (!strcmp(*word, "drop")) {
      CHECK(setuid(NOBODY) == 0);
    } else if (!strcmp(*word, "manual")) {
      forbid_getsid();
    } else if (!strcmp(*word, "env")) {
      putenv(*++word);
    } else {
      int count = atoi(word[2]);
      run(word + 1, count, !strcmp(*word, "memfd"));
      word += 2 + count;
    }
  }
}
