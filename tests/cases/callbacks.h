// Code to copy, which calls one function of ours and then jumps to another.

#ifndef CALLBACKS_H
#define CALLBACKS_H

#include "case.h"

typedef void (*callback)(void);

#ifdef __x86_64__
// push %rsi; call *%rdi; pop %rsi; jmp *%rsi
static const uint8_t code[] = {0x56, 0xff, 0xd7, 0x5e, 0xff, 0xe6};
#else
// stp x1, x30, [sp, #-16]!; blr x0; ldp x1, x30, [sp], #16; br x1
const uint32_t code[] = {0xa9bf7be1, 0xd63f0000, 0xa8c17be1, 0xd61f0020};
#endif

static void first(void) { getuid(); }
static void second(void) { getgid(); }

static void call_back_from(char *copy) {
  __builtin___clear_cache(copy, copy + sizeof(code));
  ((void (*)(callback, callback))copy)(first, second);
  getppid();
  _exit(write(1, "done\n", 5) != 5);
}

#endif
