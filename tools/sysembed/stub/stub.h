// SPDX-License-Identifier: MIT
//
// A stub sets no_new_privs and installs its filter with seccomp(), which alone
// has flags. Under another filter that call may be fatal, as it is under
// systemd's @system-service, so there it uses prctl(), unless a library has
// started threads that only seccomp() can reach.
//
// The filter begins with a preamble, which Stub.cpp writes. That answers a
// PR_GET_SECCOMP that carries the filter's tag, so a program that execs itself
// finds its filter in place and does not stack it.

#ifndef SYSEMBED_STUB_STUB_H
#define SYSEMBED_STUB_STUB_H

// Of struct InjectedHeader.
#define INSTRUCTIONS 6
#define FLAGS 8
#define ENTRY 16
#define HEADER_SIZE 24

// What follows the code: a word for the tag, one that is not zero if libraries
// have run, and the instructions of the preamble and the filter.
#define TAG 0
#define IS_DYNAMIC 4
#define PROGRAM 8
#define PREAMBLE_LENGTH 9
// The error by which a filter says that it is there. Linux has no such.
#define INSTALLED 4000

#ifdef __ASSEMBLER__
#define AT_FDCWD -100
#define PR_GET_SECCOMP 21
#define PR_SET_SECCOMP 22
#define PR_SET_NO_NEW_PRIVS 38
#define SECCOMP_MODE_FILTER 2
#define SECCOMP_SET_MODE_FILTER 1
#define STAT_ROOM 144
// Of /proc/self/task, with one thread.
#define LONE_LINKS 3
#endif

#define REFUSED_STATUS 126
#define REFUSED_MESSAGE                                                        \
  "sysweir: the kernel refused this program's seccomp filter\n"

#endif
