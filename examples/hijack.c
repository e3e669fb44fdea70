// SPDX-License-Identifier: MIT
//
// A greeter with a buffer overflow. It may delete its records, but only when
// it is started with --reset: never in answer to a request.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct session {
  char name[16];
  void (*reply)(const struct session *);
};

static void greet(const struct session *session) {
  printf("hello, %.16s\n", session->name);
}

__attribute__((noinline)) void delete_records(void) {
  if (unlink("records") == 0)
    puts("the records are deleted");
  exit(0);
}

int main(int argc, char **argv) {
  if (argc > 1 && strcmp(argv[1], "--reset") == 0)
    delete_records();

  struct session session = {.reply = greet};
  // The bug: this should be the size of the name.
  if (read(STDIN_FILENO, &session, sizeof(session)) < 0)
    return 1;
  session.reply(&session);
  return 0;
}
