// Calls that C's types do not describe.
// flags: -Oz
// flags: -O2 -flto
// flags: -O2 -static -fno-pie
// flags: -O2 -fno-plt -fPIC
// flags: -O3 -fno-data-sections -fno-function-sections
// flags: -O2 -Wl,--gc-sections,--icf=all -s
// flags: -O2 -fstack-clash-protection -fno-omit-frame-pointer -g
#include "case.h"
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/stat.h>

typedef long (*call)(void);

TARGET(by_cast, SYS_getuid)
TARGET(by_void, SYS_getgid)
TARGET(by_integer, SYS_geteuid)
TARGET(by_bytes, SYS_getegid)
TARGET(by_varargs, SYS_gettid)
TARGET(by_struct, SYS_getppid)
TARGET(by_double, SYS_sched_yield)
TARGET(by_set, SYS_getsid)
TARGET(by_tls, SYS_getpgid)
TARGET(by_atomic, SYS_times)
TARGET(by_pipe, SYS_getpriority)
TARGET(by_offset, SYS_getgroups)
TARGET(by_table, SYS_sched_getscheduler)
TARGET(by_alias, SYS_sched_get_priority_max)
TARGET(by_result, SYS_sched_get_priority_min)
TARGET(by_other_slot, SYS_uname)
TARGET(twin, SYS_getuid)

long aliased(void) __attribute__((weak, alias("by_alias")));
long absent(void) __attribute__((weak));

struct pair {
  long number;
  call target;
};

static const call in_set __attribute__((used, retain, section("calls"))) =
    by_set;
extern const call __start_calls[], __stop_calls[];
static _Thread_local call in_tls = by_tls;
static call table[3] = {twin, by_table};
static call *const table_end = table + 2;
static _Atomic call in_atomic;

NOINLINE long from_varargs(int count, ...) {
  va_list args;
  va_start(args, count);
  call target = va_arg(args, call);
  va_end(args);
  return target();
}

NOINLINE long from_struct(struct pair pair) { return pair.target(); }
NOINLINE call returns_pointer(int which) { return which ? by_result : twin; }
NOINLINE long second_argument(long first, call second) {
  return second() + first;
}

NOINLINE long from_double(double bits) {
  call target = NULL;
  memcpy(&target, &bits, sizeof(target));
  return target();
}

static NOINLINE void copy_bytes(volatile char *to, const volatile char *from,
                                size_t size) {
  while (size--)
    *to++ = *from++;
}

static long odd(int n);
static NOINLINE long even(int n) { return n ? odd(n - 1) : getpid(); }
static NOINLINE long odd(int n) {
  umask(0);
  __attribute__((musttail)) return even(n - 1);
}

static NOINLINE void interpret(const char *code) {
  static const void *const labels[] = {&&stop, &&one, &&two};
  goto *labels[(int)*code++];
one:
  alarm(0);
  goto *labels[(int)*code++];
two:
  access("/", F_OK);
  goto *labels[(int)*code++];
stop:
  return;
}

int main(int argc, char **argv) {
  int (*volatile cast)(int, char *) = (int (*)(int, char *))by_cast;
  void *volatile untyped = (void *)by_void;
  volatile uintptr_t masked = (uintptr_t)by_integer ^ 0x5555;
  volatile intptr_t distance = (char *)by_offset - (char *)twin;
  call original = by_bytes, copy = NULL;
  union {
    call target;
    double bits;
  } punned = {by_double};
  long (*volatile mistyped)(struct pair) =
      (long (*)(struct pair))second_argument;
  int ends[2];

  cast(1, NULL);
  ((call)untyped)();
  ((call)(masked ^ 0x5555))();
  ((call)((char *)twin + distance))();
  copy_bytes((char *)&copy, (char *)&original, sizeof(copy));
  copy();
  from_varargs(1, by_varargs);
  from_struct((struct pair){1, by_struct});
  from_double(punned.bits);
  mistyped((struct pair){1, by_other_slot});
  for (const call *entry = __stop_calls; entry > __start_calls;)
    (*--entry)();
  in_tls();
  atomic_exchange(&in_atomic, by_atomic);
  in_atomic();
  original = by_pipe;
  CHECK(pipe(ends) == 0 && write(ends[1], &original, 8) == 8 &&
        read(ends[0], &copy, 8) == 8);
  copy();
  table_end[-argc]();
  aliased();
  if (absent)
    absent();
  returns_pointer(argc)();
  even(argc * 4);
  interpret("\1\2\2\1\1");
  puts("done");
}
