// SPDX-License-Identifier: MIT

// The linker knows by this name that the call leaves the program.
__attribute__((visibility("hidden"))) int
__vdso_call(long first, long second, long third, void *function) {
  return ((int (*)(long, long, long))function)(first, second, third);
}
