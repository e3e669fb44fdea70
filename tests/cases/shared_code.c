// Generated code in System V shared memory calls back into C, several times.
// cfi-warns: enforcing flow without cfi, because shmat is asked for exec
#include "callbacks.h"
#include <sys/shm.h>

int main(void) {
  int id = shmget(IPC_PRIVATE, 4096, 0700);
  char *page = shmat(id, NULL, SHM_EXEC);
  CHECK(page != MAP_FAILED && shmctl(id, IPC_RMID, NULL) == 0);
  memcpy(page, code, sizeof(code));
  call_back_from(page);
}
