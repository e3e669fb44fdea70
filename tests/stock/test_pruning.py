"""Code that only looks dead. Each program does call getppid, as its injected copy must."""

import pytest

from support.stock import calls_of, gcc, inject
from support.tools import LLVM, call

HEADERS = """#include <err.h>
#include <unistd.h>
#define APART __attribute__((weak))
"""
PROGRAMS = {
    "array in the frame": """int main(int count, char **words) {
      int seen[3]; seen[0] = seen[1] = seen[2] = 0;
      for (int i = 0; i < count; i++) seen[(words[i][0] - '/' + 2) % 3]++;
      return seen[2] ? !getppid() : 1; }""",
    "local behind a global pointer": """int *current;
      APART void step(void) { *current = 1; }
      APART int run(int count) { int done = 0;
        do { current = &done; step(); } while (--count);
        return done ? !getppid() : 1; }
      int main(int count) { return run(count); }""",
    "switch behind another comparison": """volatile int g;
      APART void pick(unsigned length, unsigned kind, int trace) {
        if (length > 2) switch (kind & 7) {
        case 0: g = 1; break; case 1: if (!trace) break; g = 2; case 5: getppid(); g = 9; break;
        case 2: g += 3; break; case 3: g ^= 4; break; case 4: g *= 5; break;
        case 6: g -= 77; break; case 7: g |= 64; break; } }
      int main(int count) { pick(count + 5, count + 4, 0); return g != 9; }""",
    "table of offsets to data": """struct kind { const char *name; int (*act)(void); };
      static int fail(void) { return 1; } static int ask(void) { return !getppid(); }
      static const struct kind a = {"a", fail}, b = {"b", ask}, c = {"c", fail}, d = {"d", fail};
      APART const struct kind *pick(int n) { switch (n) {
        case 0: return &a; case 1: return &b; case 2: return &c; case 3: return &d; } return 0; }
      int main(int count) { return pick(count)->act(); }""",
    "pointer in a packed structure": """static int ask(void) { return !getppid(); }
      struct __attribute__((packed)) { char kind; int (*act)(void); } table[] = {{1, ask}};
      int main(int count) { return table[count - 1].act(); }""",
    "function that looks like a stub": """APART int ask(void) { return !getppid(); }
      static int shim(void) { return ask(); } int (*volatile act)(void) = shim;
      int main(void) { return act(); }""",
    "landing pad after a fatal call": """APART void work(int n) { if (n) throw n; }
      APART int run(int mode, int n) { if (mode > 3) errx(1, "bad mode");
        try { work(n); } catch (...) { return !getppid(); } return 1; }
      int main(int count, char **) { return run(1, count); }""",
}
BUILDS = (
    "gcc -O2",
    "gcc -O1 -no-pie -fno-pie",
    "gcc -O2 -s -fPIC -fno-plt -Wa,-mrelax-relocations=no",
    "clang -O0",
    "clang -O2",
)


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("name", PROGRAMS)
def test_runs_injected(name, build, tmp_path):
    compiler, *flags = build.split()
    is_cpp = "throw" in PROGRAMS[name]
    source = tmp_path / ("p.cpp" if is_cpp else "p.c")
    source.write_text(HEADERS + PROGRAMS[name])
    compiler = LLVM / compiler if compiler == "clang" else compiler
    call(compiler, "-w", *flags, source, "-o", tmp_path / "p", *["-lstdc++"] * is_cpp)
    call(inject(tmp_path / "p"))


@pytest.mark.only("aarch64")
@pytest.mark.parametrize("name", [name for name in PROGRAMS if "throw" not in PROGRAMS[name]])
def test_is_in_the_set(arch, name, tmp_path):
    assert "getppid" in calls_of(gcc(arch, HEADERS + PROGRAMS[name], tmp_path / "p"))
