// What glitch.c aims at. It gives up its privileges, checks a password and says
// so, through each kind of site: inline, syscall(), and a cancellation point.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static __attribute__((noinline)) unsigned digest(const char *text,
                                                 size_t size) {
  unsigned sum = 5381;
  for (size_t i = 0; i < size; i++)
    sum = sum * 33 + text[i];
  return sum;
}

int main(void) {
  char stored[8] = "unread", line[64];
  umask(077);
  syscall(SYS_setgid, 1000);
  int file = open("/dev/zero", O_RDONLY);
  read(file, stored, sizeof(stored));
  close(file);
  int matches = digest(stored, sizeof(stored)) == digest("guessed", 8);
  snprintf(line, sizeof(line), "%s, group %d, mask %o\n",
           matches ? "granted" : "denied", getgid(), umask(0));
  write(STDOUT_FILENO, line, strlen(line));
}
