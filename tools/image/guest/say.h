// SPDX-License-Identifier: MIT

#ifndef SYSWEIR_IMAGE_SAY_H
#define SYSWEIR_IMAGE_SAY_H

/// One line, into the kernel's log.
__attribute__((format(printf, 1, 2))) void log_line(const char *format, ...);

/// Of trouble, which sysweir-run shows; and of what is only worth keeping.
#define say(...) log_line("sysweir-init: " __VA_ARGS__)
#define note(...) log_line("sysweir-note: " __VA_ARGS__)

#endif
