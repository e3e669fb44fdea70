// Compiled by gcc, and so without facts.
#include <sys/stat.h>
#include <unistd.h>

__attribute__((cold, noinline)) long rarely(void) { return umask(0); }

long gcc_switch(int which) {
  switch (which) {
  case 0:
    return getpgid(0) + 1;
  case 1:
    return rarely() + getgid();
  case 2:
    return access("/", F_OK) + 2;
  case 3:
    return alarm(0) + 3;
  case 4:
    return getsid(0) + 4;
  case 5:
    return getppid() + 5;
  default:
    return 0;
  }
}

long gcc_large_frame(int index) {
  char buffer[400000];
  return getcwd(buffer, sizeof(buffer)) ? buffer[index] : 0;
}
