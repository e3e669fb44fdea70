// SPDX-License-Identifier: MIT

#ifndef SYSEMBED_STUB_STUB_H
#define SYSEMBED_STUB_STUB_H

// Of struct InjectedHeader.
#define INSTRUCTIONS 6
#define FLAGS 8
#define ENTRY 16
#define HEADER_SIZE 24

#ifdef __ASSEMBLER__
#define PR_SET_NO_NEW_PRIVS 38
#define SECCOMP_SET_MODE_FILTER 1
#endif

#define REFUSED_STATUS 126
#define REFUSED_MESSAGE                                                        \
  "sysweir: the kernel refused this program's seccomp filter\n"

#endif
