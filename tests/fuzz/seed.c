// A little of all that the lifter knows, in a program of a few kilobytes.
struct operations {
  long (*first)(long), (*second)(long);
};

__attribute__((noinline)) long call(long number) {
#ifdef __aarch64__
  register long x8 __asm__("x8") = number, x0 __asm__("x0");
  __asm__ volatile("svc 0" : "=r"(x0) : "r"(x8) : "memory");
  return x0;
#else
  __asm__ volatile("syscall" : "+a"(number) : : "rcx", "r11", "memory");
  return number;
#endif
}

static long one(long n) { return call(n ? 1 : 39); }
static long two(long n) { return call(2) + n; }
struct operations table[] = {{one, two}, {two, one}};

// The names by which a program loads code, or runs another.
__attribute__((noinline)) long dlopen(const char *name) { return call(*name); }
__attribute__((noinline)) long dlsym(long library, const char *name) {
  return call(library + *name);
}
__attribute__((noinline)) long execve(const char *name) {
  return call(59) + *name;
}

__attribute__((noinline)) long choose(long n) {
  switch (n) {
  case 0:
    return call(3) + 1;
  case 1:
    return table[call(4) & 1].first(n);
  case 2:
    return table[0].second(call(5));
  case 3:
    return dlsym(dlopen("libc.so.6"), "choose");
  case 4:
    return execve("/bin/sh") * 3;
  default:
    return 0;
  }
}

__attribute__((constructor)) static void first(void) { call(7); }

void _start(void) {
  while (choose(call(6)))
    continue;
  call(231);
  __builtin_trap();
}
