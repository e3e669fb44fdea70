// SPDX-License-Identifier: MIT
//
// A server that deletes its records at start-up, if its settings say so. It
// reads the settings with the same calls as a page. So an attacker can pad a
// hijack with those, and reach unlink in an order that the program really has.

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct session {
  char name[16];
  void (*steps[2])(void);
};

static char text[64];

__attribute__((noinline)) static void load(const char *path) {
  int file = open(path, O_RDONLY);
  if (read(file, text, sizeof(text) - 1) < 0)
    text[0] = '\0';
  close(file);
}

static void load_page(void) { load("page"); }

static void send_page(void) { dprintf(STDOUT_FILENO, "%s\n", text); }

__attribute__((noinline)) void delete_records(void) {
  if (unlink("records") == 0)
    puts("the records are deleted");
  exit(0);
}

int main(void) {
  load("settings");
  if (strcmp(text, "reset\n") == 0)
    delete_records();

  while (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, -1) > 0) {
    struct session session = {.steps = {load_page, send_page}};
    // The bug: this should be the size of the name.
    if (read(STDIN_FILENO, &session, sizeof(session)) <= 0)
      break;
    session.steps[0]();
    session.steps[1]();
  }
}
