"""Seeded random C++ programs: throws across frames, destructors that make calls, virtual calls.

As in generator.py, each system call has a site of its own. Run this file with a seed to see a
program; its first line gives its flags.
"""

import random
import sys

from generator import CRITICAL, HARMLESS, OPTIMISATIONS, PRELUDE

EXTRAS = ("-Wl,--gc-sections,--icf=all", "-fhardened", "-fno-rtti", "-fno-strict-aliasing")
CLASSES, METHODS = 6, 3
THROWN = ("int", "Error", "WorseError")
# Of the C programs' own: the macros for system calls.
SHARED = PRELUDE.partition("typedef long function")[0].replace("#define _GNU_SOURCE\n", "")

OWN = r"""
#include <exception>

static thread_local unsigned dice;
static thread_local int budget;
static unsigned roll(unsigned sides) {
  dice = dice * 1103515245 + 12345;
  return (dice >> 16) % sides;
}
template <typename F> struct Finally { F last; ~Finally() { last(); } };
template <typename F> Finally(F) -> Finally<F>;
template <typename F> __attribute__((noinline)) static void apply(F body) { body(); }
struct Error { virtual ~Error() { RAW(SYS_getuid); } };
struct WorseError : Error { ~WorseError() { RAW(SYS_getgid); } };
"""

EPILOGUE = r"""
static void *work(void *seed) {
  dice = (uintptr_t)seed;
  try { STAGES; } catch (...) {}
  for (int round = 0; round < 12; round++) {
    budget = 40;
    WITH(SYS_read, -1, 0);
    try { f0(); } catch (...) { RAW(SYS_gettid); }
  }
  return (void *)(uintptr_t)dice;
}

int main() {
  pthread_t thread;
  void *result = nullptr;
#if THREADS
  pthread_create(&thread, nullptr, work, (void *)2);
#endif
  printf("%p", work((void *)1));
#if THREADS
  pthread_join(thread, &result);
#endif
  printf(" %p done\n", result);
}
"""


class CxxGenerator:
    suffix, opens_sites = ".cpp", False

    def __init__(self, seed, may_be_dynamic=True):
        self.random = random.Random(seed)
        self.count = self.random.randint(3, 10)
        self.is_dynamic = self.random.random() < 0.3 and may_be_dynamic
        self.stages = self.random.choice((0, 2, 3, len(CRITICAL)))
        optional = [self.guard, self.guard, self.virtual_call, self.virtual_call, self.member]
        optional += [self.local_object, self.callback, self.pointer, self.loop, self.early_return]
        self.kinds = [self.syscall, self.call, self.call, self.branch, self.throw, self.catch]
        self.kinds += [kind for kind in optional if self.random.random() < 0.7]

    def name(self):
        return f"f{self.random.randrange(self.count)}"

    def kind(self):
        return f"C{self.random.randrange(CLASSES)}"

    def method(self):
        return f"m{self.random.randrange(METHODS)}"

    def block(self, depth):
        nests = (self.branch, self.loop, self.catch, self.guard, self.callback)
        kinds = [kind for kind in self.kinds if not (depth > 2 and kind in nests)]
        chosen = self.random.choices(kinds, k=self.random.randint(1, 3))
        return "{\n" + "".join(kind(depth + 1) + "\n" for kind in chosen) + "}"

    def syscall(self, *_):
        return f"RAW(SYS_{self.random.choice(HARMLESS)});"

    def call(self, *_):
        return f"{self.name()}();"

    def pointer(self, _):
        return f"{{ void (*volatile p)() = roll(2) ? {self.name()} : {self.name()}; p(); }}"

    def early_return(self, _):
        return "if (!roll(4)) return;"

    def branch(self, depth):
        return f"if (roll(2)) {self.block(depth)} else {self.block(depth)}"

    def loop(self, depth):
        return f"for (unsigned i = roll(3); i; i--) {self.block(depth)}"

    def throw(self, *_):
        before = self.random.choice(("", self.syscall()))
        return f"if (!roll(3)) {{ {before} throw {self.random.choice(THROWN)}(); }}"

    def catch(self, depth):
        caught = [f"const {kind} &" for kind in reversed(THROWN)] + ["..."]
        endings = (
            "",
            "",
            "if (roll(2)) throw;",
            "std::rethrow_exception(std::current_exception());",
        )
        handlers = (
            f"catch ({kind}) {{ {self.block(depth + 1)} {self.random.choice(endings)} }}"
            for kind in [kind for kind in caught if self.random.random() < 0.4] or caught[-1:]
        )
        return f"try {{ {self.block(depth)} {self.call()} }} {' '.join(handlers)}"

    def guard(self, depth):
        """Its destructor may throw and catch while another exception is under way."""
        last = self.random.choice((self.syscall(), f"try {{ {self.call()} }} catch (...) {{}}"))
        return f"{{ Finally guard{{[] {{ {last} }}}}; {self.block(depth)} }}"

    def callback(self, depth):
        if self.random.random() < 0.5:
            return f"apply([] {self.block(depth)});"
        compare = f"[](const void *, const void *) {{ {self.call()} return 0; }}"
        return f"{{ char two[2] = {{}}; qsort(two, 2, 1, {compare}); }}"

    def virtual_call(self, _):
        return f"{{ Owner it{{make()}}; it.object->{self.method()}(); }}"

    def member(self, _):
        chosen = f"roll(2) ? &Root::{self.method()} : &Root::{self.method()}"
        return f"{{ Owner it{{make()}}; (it.object->*({chosen}))(); }}"

    def local_object(self, _):
        return f"{{ {self.kind()} it; Root *volatile p = &it; p->{self.method()}(); }}"

    def body(self):
        return f"{{ if (--budget < 0) return; {self.block(1)} }}"

    def classes(self):
        """A class with two bases overrides every method, so that none is ambiguous."""
        methods = [f"m{number}" for number in range(METHODS)]
        virtuals = "".join(f"virtual void {name}() {{ {self.syscall()} }} " for name in methods)
        declarations, definitions = [f"struct Root {{ {virtuals} virtual ~Root() {{}} }};"], []
        for number in range(CLASSES):
            earlier = self.random.sample(range(number), min(number, self.random.randrange(3)))
            bases = ", ".join(f"virtual C{n}" for n in earlier) or "virtual Root"
            own = [name for name in methods if len(earlier) > 1 or self.random.random() < 0.6]
            declared = "".join(f"void {name}() override; " for name in own)
            declarations.append(
                f"struct C{number} : {bases} {{ C{number}(); ~C{number}(); {declared}}};"
            )
            making = self.random.choice(
                (
                    "",
                    self.throw(),
                    f"Root *volatile p = this; if (--budget > 0) p->{self.method()}();",
                )
            )
            definitions += [f"C{number}::C{number}() {{ {making} }}"]
            definitions += [f"C{number}::~C{number}() {{ {self.syscall()} }}"]
            definitions += [f"void C{number}::{name}() {self.body()}" for name in own]
        made = (
            f"roll(2) ? (Root *)new {self.kind()} : roll(2) ? (Root *)new {self.kind()} : new Root"
        )
        declarations.append("struct Owner { Root *object; ~Owner() { delete object; } };")
        declarations.append(f"static Root *make() {{ return {made}; }}")
        return [*declarations, *definitions]

    def stage(self, number):
        """Has a call that no other has, and then serves. A throw may lead back into it."""
        own = f"WITH(SYS_{CRITICAL[number]}, -1, 0);"
        serving = f"for (int i = 0; i < 3; i++) {{ WITH(SYS_read, -1, 0); {self.call()} }}"
        later = f"stage{number + 1}();" * (number + 1 < self.stages)
        body = self.random.choice(
            (
                f"{own} try {{ {serving} }} catch (...) {{}} {later}",
                f"{own} try {{ {serving} {later} {self.throw()} }} catch (int) {{ {own} }}",
                f"Finally guard{{[] {{ {own} }}}}; {serving} {later}",
            )
        )
        return f"static void stage{number}() {{ budget = 20; {body} }}"

    def source(self):
        flags = [self.random.choice(OPTIMISATIONS), *["-dynamic"] * self.is_dynamic]
        flags += [extra for extra in EXTRAS if self.random.random() < 0.15]
        names = [f"f{number}" for number in range(self.count)]
        attributes = ("", "__attribute__((noinline))")
        return "\n".join(
            [
                f"// {' '.join(flags)}",
                SHARED,
                OWN,
                f"#define THREADS {self.random.randrange(2)}",
                f"#define STAGES {'stage0()' * bool(self.stages)}",
                *(f"{self.random.choice(attributes)} static void {name}();" for name in names),
                *self.classes(),
                *(f"static void {name}() {self.body()}" for name in names),
                *map(self.stage, reversed(range(self.stages))),
                EPILOGUE,
            ]
        )


if __name__ == "__main__":
    print(CxxGenerator(int(sys.argv[1])).source())
