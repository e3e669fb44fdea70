// SPDX-License-Identifier: MIT

#include "say.h"
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void log_line(const char *format, ...) {
  char text[512];
  va_list values;
  va_start(values, format);
  vsnprintf(text, sizeof(text), format, values);
  va_end(values);
  int log = open("/dev/kmsg", O_WRONLY | O_CLOEXEC);
  dprintf(log < 0 ? STDERR_FILENO : log, "%s\n", text);
  close(log);
}
