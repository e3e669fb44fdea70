"""Seeded random C programs that are correct, and that end.

Each system call is inline assembly, and so has a site and a state of its own: an
edge that the analysis misses is then seldom hidden by another. A program's own
random numbers choose its path, and a budget for each thread ends its recursion.

Run this file with a seed to see a program; its first line gives its flags.
"""

import random
import sys

HARMLESS = ("getpid", "getppid", "getuid", "geteuid", "getgid", "getegid", "gettid", "sched_yield")
# Harmless too, whatever their first two arguments. The last reads all 64 bits of its second.
WITH_ARGUMENTS = ("getpgid", "getpriority", "sched_get_priority_max", "fadvise64")
# With -1 for a first argument each fails. To lose one is worth a phase.
CRITICAL = ("socket", "bind", "listen", "connect", "accept", "recvfrom")
OPTIMISATIONS = ("-O0", "-O1", "-O2", "-O2", "-O3", "-Os", "-Oz", "-O2 -flto")
EXTRAS = (
    "-static -fno-pie",
    "-fno-plt",
    "-fstack-protector-all",
    "-Wl,--gc-sections,--icf=all",
    "-fhardened",
)
INTEGERS = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]
EDGES = [
    value % 2**64
    for bits in (0, 1, 7, 8, 15, 31, 32, 63)
    for value in (2**bits - 1, 2**bits, -(2**bits))
]
DECIDERS = 4
VECTORS = {"char": 16, "short": 8, "int": 4, "long": 2}

PRELUDE = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __x86_64__
#define RAW(n) ({ long r = (n); __asm__ volatile("syscall" : "+a"(r) : : "rcx", "r11"); })
#define WITH(n, a, b) ({ long r = (n), first = (a), second = (b); \
  __asm__ volatile("syscall" : "+a"(r) : "D"(first), "S"(second) : "rcx", "r11"); })
#define ILLEGAL "ud2"
#define STATUS "rsi"
#define RESUME(saved) (saved.gregs[REG_RIP] += 2, saved.gregs[REG_RSI] = answer)
#else
#define RAW(n) ({ long v = (n); register long x8 __asm__("x8") = v, x0 __asm__("x0"); \
                  __asm__ volatile("svc #0" : "=r"(x0) : "r"(x8)); })
#define WITH(n, a, b) ({ long first = (a), second = (b); \
  register long x8 __asm__("x8") = (n), x0 __asm__("x0") = first, x1 __asm__("x1") = second; \
  __asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1)); })
#define ILLEGAL "udf #0"
#define STATUS "x5"
#define RESUME(saved) (saved.pc += 4, saved.regs[5] = answer)
#endif

typedef long function(long);
struct box { long padding; function *target, *other; };
union overlay { struct box box; function *words[3]; };

static _Thread_local unsigned dice;
static _Thread_local int budget, handling, helpers;
static _Thread_local volatile long answer, *volatile mailbox;
static _Thread_local sigjmp_buf *catcher;

static unsigned roll(unsigned sides) {
  dice = dice * 1103515245 + 12345;
  return (dice >> 16) % sides;
}
__attribute__((noinline)) static void wrapper(long n) { RAW(n); }
__attribute__((noinline)) static void passer(int a, long b) { WITH(SYS_fadvise64, a, b); }
__attribute__((noinline)) static long apply(function *target, long x) { return target(x) + 1; }
__attribute__((noinline)) static void put(function **field, function *target) { *field = target; }
__attribute__((noinline)) static long open_box(struct box *box, long x) { return box->other(x); }

// Gives what the handler of its fault left in a register.
#define ATTEMPT(before) ({ register long status __asm__(STATUS) = before; \
                           __asm__ volatile(ILLEGAL : "+r"(status) : : "memory"); status; })
static void on_fault(int number, siginfo_t *info, void *context) {
  if (mailbox)
    *mailbox = answer;
  mailbox = NULL;
  RESUME(((ucontext_t *)context)->uc_mcontext);
}

struct letter { volatile long value; long next; };
static void *deliver(void *to) {
  struct letter *letter = to;
  while (letter->value < 0)
    sched_yield();
  letter->value = letter->next;
  return NULL;
}
"""

EPILOGUE = r"""
static void handler(int number) {
  handling++;
  HANDLER(number);
  handling--;
}

static void *work(void *seed) {
  dice = (uintptr_t)seed;
  STAGES;
  for (int round = 0; round < 12; round++) {
    budget = 40;
    WITH(SYS_read, -1, 0);
    f0(round);
    table[roll(sizeof(table) / sizeof(*table))](round);
  }
  return (void *)(uintptr_t)dice;
}

int main(void) {
  pthread_t threads[THREADS + 1];
  void *result;
#if SIGNALS
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_NODEFER}, NULL);
#endif
#if FAULTS
  sigaction(SIGILL, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
#endif
  for (long i = 0; i < THREADS; i++)
    pthread_create(&threads[i], NULL, work, (void *)(i + 2));
  printf("%p", work((void *)1));
  for (long i = 0; i < THREADS; i++) {
    pthread_join(threads[i], &result);
    printf(" %p", result);
  }
  puts(" done");
}
"""


class Generator:
    suffix = ".c"

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = self.random.randint(3, 14)
        self.threads = self.random.choice((0, 0, 1, 3))
        self.signals = self.random.random() < 0.5
        self.faults = self.random.random() < 0.4
        # A number that is known only at run time opens its site.
        self.opens_sites = self.random.random() < 0.4
        self.labels = 0
        self.helpers = []
        self.stages = self.random.choice((0, 2, 3, len(CRITICAL)))
        # A program that has only some features keeps a policy tight enough to trip over.
        optional = [self.loop, self.switch, self.computed_goto, self.wrapped_syscall, self.pointer]
        optional += [self.pointer, self.tail_call, self.early_return, self.catch, self.throw]
        optional += [self.field, self.constants, self.constants, self.arguments, self.arguments]
        optional += [self.variable_array, self.allocation] + [self.raise_signal] * self.signals
        optional += [self.vector, self.written_by_thread] + [self.mixed_numbers] * self.opens_sites
        optional += [self.assembly_output, self.written_by_handler] * self.faults
        self.kinds = [self.syscall, self.syscall, self.call, self.branch]
        self.kinds += [kind for kind in optional if self.random.random() < 0.65]

    def flags(self):
        extras = [extra for extra in EXTRAS if self.random.random() < 0.15]
        return " ".join([self.random.choice(OPTIMISATIONS), *extras])

    def name(self):
        return f"f{self.random.randrange(self.count)}"

    def number(self):
        return "SYS_" + self.random.choice(HARMLESS)

    def block(self, depth, catching):
        """Inside a catch, nothing may leave the function: its jump buffer would dangle."""
        leaves = (self.tail_call, self.early_return)
        nests = (self.branch, self.loop, self.switch, self.computed_goto, self.catch)
        kinds = [
            kind
            for kind in self.kinds
            if not (catching and kind in leaves) and not (depth > 2 and kind in nests)
        ]
        chosen = self.random.choices(kinds, k=self.random.randint(0 if depth else 2, 3))
        return "{\n" + "".join(kind(depth + 1, catching) + "\n" for kind in chosen) + "}"

    def syscall(self, *_):
        if self.random.random() < 0.2:
            return f"RAW(roll(2) ? {self.number()} : {self.number()});"
        return f"RAW({self.number()});"

    def wrapped_syscall(self, *_):
        return f"{self.random.choice(('wrapper', 'syscall'))}({self.number()});"

    def value(self, unknown):
        """Of which all, some or none of the bits can be known."""
        a, b = self.constant(), self.constant()
        return self.random.choice(
            (a, a, f"(roll(2) ? {a} : {b})", f"({unknown} & {a} | {b})", f"{unknown} ^ {a}")
        )

    def with_arguments(self, first, second):
        name = self.random.choice(WITH_ARGUMENTS)
        through = self.random.choice((f"WITH(SYS_{name},", f"syscall(SYS_{name},", "passer("))
        return f"{through} (long){first}, (long){second});"

    def arguments(self, *_):
        return self.with_arguments(self.value("x"), self.value("(long)roll(1000)"))

    def call(self, *_):
        return f"{self.name()}(x);"

    def pointer(self, *_):
        target = f"(roll(2) ? {self.name()} : {self.name()})"
        return self.random.choice(
            (
                "table[roll(sizeof(table) / sizeof(*table))](x);",
                f"apply({target}, x);",
                f"hook = {target};",
                "hook(x);",
                f"{{ void *volatile p = {target}; ((void (*)(long, int))p)(x, 0); }}",
                f"{{ volatile uintptr_t p = ~(uintptr_t){target}; ((function *)~p)(x); }}",
                f"{{ struct box a = {{x, {target}}}, b; memcpy(&b, &a, sizeof(a)); b.target(x); }}",
                f"{{ struct box *volatile b = &boxed; b->target = {target}; boxed.target(x); }}",
            )
        )

    def field(self, *_):
        first, second = self.name(), self.name()
        statements = (
            f"struct box b = {{x, {first}}}; put(&b.other, {second}); open_box(&b, x);",
            f"struct box b[] = {{0, 0, {first}, 0, 0, {second}}}; open_box(b + roll(2), x);",
            f"union overlay b = {{x, {first}, {second}}}; b.words[1 + roll(2)](x);",
            f"struct box *b = malloc(24); put(&b->other, {first}); open_box(b, x); free(b);",
            f"union overlay b; put(b.words + 2, {first}); open_box(&b.box, x);",
        )
        return f"{{ {self.random.choice(statements)} }}"

    def constant(self):
        return f"{self.random.choice(EDGES):#x}UL"

    def arithmetic(self, depth):
        """In unsigned long, which cannot overflow, and then cut to any width."""
        if not depth:
            return self.random.choice(
                ("a", "b", f"({self.random.choice(INTEGERS)}){self.constant()}")
            )
        left, right = self.arithmetic(depth - 1), self.arithmetic(depth - 1)
        operator = self.random.choice(("+", "-", "*", "&", "|", "^", "<", "=="))
        return f"({self.random.choice(INTEGERS)})((unsigned long){left} {operator} {right})"

    def decider(self, number):
        """Its arguments choose its calls."""
        left, right = (self.arithmetic(self.random.randrange(3)) for _ in range(2))
        comparison = self.random.choice(("<", "<=", ">", ">=", "==", "!=", "&"))
        onward = f"decide{number - 1}({left}, b);" if number else self.syscall()
        cases = "".join(f"case {n}: {self.syscall()} break; " for n in (0, 1, 2, 3, 127))
        return (
            f"__attribute__((noinline)) static void decide{number}"
            f"({self.random.choice(INTEGERS)} a, {self.random.choice(INTEGERS)} b) {{\n"
            f"{self.with_arguments(self.arithmetic(1), self.arithmetic(2))}\n"
            f"if ({left} {comparison} {right}) {{ {self.syscall()} }} else {{ {onward} }}\n"
            f"switch ({self.arithmetic(self.random.randrange(2))}) {{ {cases}}}\n}}"
        )

    def constants(self, *_):
        second = self.random.choice((self.constant(), self.constant(), "x"))
        return f"decide{self.random.randrange(DECIDERS)}({self.constant()}, {second});"

    def helper(self, parameter, body):
        """In a function of its own, whose frame is simple enough to be followed."""
        attributes = self.random.choice(("noinline", "noinline, optnone"))
        name = f"helper{len(self.helpers)}"
        self.helpers.append(
            f"__attribute__(({attributes})) static void {name}({parameter}) {{ {body} }}"
        )
        return name

    def act_on(self, value, expected):
        """The value is a number, and either it is called or it chooses a call."""
        if self.opens_sites and self.random.random() < 0.6:
            return f"RAW({value});"
        make = self.random.choice((self.syscall, self.wrapped_syscall))
        return f"if ({value} == {expected}) {{ {make()} }} else {{ {self.syscall()} }}"

    def vector(self, *_):
        element, lanes = self.random.choice(list(VECTORS.items()))
        kind = f"unsigned {element} __attribute__((vector_size(16)))"
        old, lane = self.number(), self.random.randrange(lanes)
        copy = f"memcpy(&n, (char *)&v + {lane} * sizeof(n), sizeof(n));"
        replace = copy if self.random.random() < 0.2 else f"n = v[{lane}];"
        body = f"unsigned {element} n = {old}; {replace} {self.act_on('n', old)}"
        passed = f"({kind}){{{'0, ' * lane}roll(2) ? {old} : {self.number()}}}"
        return f"{self.helper(f'{kind} v', body)}({passed});"

    def assembly_output(self, *_):
        old = self.number()
        return f"{{ answer = {self.number()}; long n = ATTEMPT({old}); {self.act_on('n', old)} }}"

    def written_by_handler(self, *_):
        old = self.number()
        body = f"volatile long n; mailbox = &n; n = {old}; ATTEMPT(0); {self.act_on('n', old)}"
        return f"answer = {self.number()}; {self.helper('void', body)}();"

    def written_by_thread(self, *_):
        old, new = ("SYS_" + name for name in self.random.sample(HARMLESS, 2))
        body = (
            f"pthread_t t; struct letter l = {{-1, {new}}}; pthread_create(&t, NULL, deliver, &l);"
            f"l.value = {old}; while (l.value == {old}); {self.act_on('l.value', old)}"
            "pthread_join(t, NULL);"
        )
        return f"if (helpers++ < 2) {self.helper('void', body)}();"

    def mixed_numbers(self, *_):
        through, number = self.random.choice(("wrapper", "syscall")), self.number()
        return f"{through}({number}); {self.syscall()} answer = {number}; {through}(answer);"

    def tail_call(self, *_):
        return f"if (!roll(3)) return {self.random.choice((self.name(), 'hook'))}(x + 1);"

    def early_return(self, *_):
        return "if (!roll(3)) return x;"

    def branch(self, *where):
        return f"if (roll(2)) {self.block(*where)} else {self.block(*where)}"

    def loop(self, *where):
        return f"for (unsigned i = roll(4); i; i--) {self.block(*where)}"

    def switch(self, depth, catching):
        size = self.random.randint(4, 14)
        cases = "".join(
            f"case {n}: {self.block(depth + 2, catching)} {self.random.choice(('break;', ''))}\n"
            for n in range(size)
        )
        return f"switch (roll({size + 1})) {{\n{cases}}}"

    def computed_goto(self, depth, catching):
        if catching:
            return ""
        self.labels += 2
        a, b = f"label{self.labels}", f"label{self.labels + 1}"
        return (
            f"{{ static void *const to[] = {{&&{a}, &&{b}}}; goto *to[roll(2)]; }}\n"
            f"{a}: {self.syscall()} {b}: {self.syscall()}"
        )

    def catch(self, depth, _):
        return (
            "{ sigjmp_buf here, *volatile outer = catcher; volatile int level = handling;\n"
            f"if (!sigsetjmp(here, {self.random.randrange(2)})) {{ catcher = &here;"
            f"{self.block(depth, True)} {self.call()} }}\n"
            f"else {{ catcher = outer; handling = level; {self.block(depth, True)} }}\n"
            "catcher = outer; }"
        )

    def throw(self, *_):
        before = self.random.choice(("", self.syscall()))
        return f"if (catcher && !roll(3)) {{ {before} siglongjmp(*catcher, 1); }}"

    def raise_signal(self, *_):
        return "if (handling < 3 && budget > 0) raise(SIGUSR1);"

    def variable_array(self, *_):
        return f"*(volatile char *)__builtin_alloca(roll(64) + 1) = 0; {self.syscall()}"

    def allocation(self, *_):
        return "{ void *volatile p = malloc(roll(2) ? 10 : 300000); free(p); }"

    def stage(self, number):
        """Has a call that no other has, and then serves. A throw may lead back into it."""
        own = f"WITH(SYS_{CRITICAL[number]}, -1, 0);"
        serving = f"for (int i = 0; i < 3; i++) {{ WITH(SYS_read, -1, 0); {self.block(2, True)} }}"
        later = f"stage{number + 1}(x);" * (number + 1 < self.stages)
        body = self.random.choice(
            (
                f"{own} {serving} {later}",
                f"{own} {serving} {later}",
                f"for (int i = 0; i < 2; i++) {{ {own} {serving} }} {later}",
                f"{own} {later} {serving} if (roll(2)) {own}",
                "sigjmp_buf here, *volatile outer = catcher;"
                f"if (sigsetjmp(here, 1)) {{ catcher = outer; handling = 0; {own} return; }}"
                f"catcher = &here; {serving} {later} {self.throw()} catcher = outer;",
            )
        )
        attribute = self.random.choice(("", "__attribute__((noinline))"))
        return f"{attribute} static void stage{number}(long x) {{ budget = 20; {body} }}"

    def source(self):
        names = [f"f{number}" for number in range(self.count)]
        parts = [
            f"// {self.flags()}",
            PRELUDE,
            f"#define THREADS {self.threads}\n#define SIGNALS {int(self.signals)}",
            f"#define FAULTS {int(self.faults)}\n#define HANDLER {self.name()}",
            f"#define STAGES {'stage0(0)' * bool(self.stages)}",
            f"static function {', '.join(names)};",
            f"static function *const table[] = {{{self.name()}, {self.name()}, {self.name()}}};",
            f"static {'_Thread_local' if self.threads else ''} function *hook = {self.name()};",
            f"static {'_Thread_local' if self.threads else ''} struct box boxed;",
            *map(self.decider, range(DECIDERS)),
        ]
        functions = []
        for name in names:
            attribute = self.random.choice(("", "__attribute__((noinline))"))
            functions.append(
                f"{attribute} static long {name}(long x) {{\n"
                f"if (--budget < 0) {{ {self.random.choice(('', self.syscall()))} return 0; }}\n"
                f"{self.block(0, False)}\nreturn x;\n}}"
            )
        functions += map(self.stage, reversed(range(self.stages)))
        return "\n".join([*parts, *self.helpers, *functions, EPILOGUE])


if __name__ == "__main__":
    print(Generator(int(sys.argv[1])).source())
