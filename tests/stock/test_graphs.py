"""Which code extraction takes to be live."""

import re

import pytest

from support.stock import PROGRAMS, calls_of, extract, gcc
from support.tools import LLVM, call

HEADERS = "#define _GNU_SOURCE\n#include <sys/syscall.h>\n#include <unistd.h>\n"


def live(program, symbols, *options):
    """Those of the figure's functions that are in the call graph."""
    listed = extract(program, "--functions", *options)["functions"][program.name]
    return {
        name
        for address, name in re.findall(r"(\w+) T (f\d+|main)\n", call("nm", symbols).stdout)
        if name in listed or hex(int(address, 16)) in listed
    }


@pytest.fixture(scope="module")
def figure(tmp_path_factory):
    return gcc("x86_64", PROGRAMS / "figure2.c", tmp_path_factory.mktemp("fig") / "figure", "-O0")


def stripped(program, output, *options):
    call(LLVM / "llvm-objcopy", "--strip-all-gnu", *options, program, output)
    return output


WITH_SYMBOLS = {"main", "f1", "f3", "f9", "f10"}
WITHOUT_SYMBOLS = WITH_SYMBOLS | {"f6", "f7", "f8"}


def test_figure_2(figure, tmp_path):
    assert live(figure, figure) == WITH_SYMBOLS
    assert live(stripped(figure, tmp_path / "bare"), figure) == WITHOUT_SYMBOLS
    assert live(figure, figure, "--call-graph=direct") == WITH_SYMBOLS - {"f3"}
    assert live(figure, figure, "--call-graph=address-taken") == WITHOUT_SYMBOLS | {"f4", "f5"}
    assert not extract(figure, "--call-graph=direct")["complete"]


def test_debug_file_counts_only_for_its_own_build(figure, tmp_path):
    debug = tmp_path / "figure.debug"
    call(LLVM / "llvm-objcopy", "--only-keep-debug", figure, debug)
    program = stripped(figure, tmp_path / "linked", f"--add-gnu-debuglink={debug}")
    assert live(program, figure) == WITH_SYMBOLS
    gcc("x86_64", PROGRAMS / "figure2.c", debug, "-O0", "-Wl,--build-id=0x1234")
    assert live(program, figure) == WITHOUT_SYMBOLS


SWITCH = """
__attribute__((noipa)) void act(int what) {
  switch (what) {
  case 0: syscall(SYS_acct, 0); break;
  case 1: syscall(SYS_swapoff, 1); /* On into the next. */
  case 2: syscall(SYS_vhangup, 2); break;
  case 3: syscall(SYS_syncfs, 3); break;
  case 4: syscall(SYS_mlock, 4); break;
  case 5: syscall(SYS_munlock, 5); break;
  case 6: syscall(SYS_msync, 6); break;
  case 7: syscall(SYS_getsid, 7); break;
  }
}
__attribute__((noipa)) void relay(int what) { act(what); }
"""
CASES = {"acct", "swapoff", "vhangup", "syncfs", "mlock", "munlock", "msync", "getsid"}


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O1", "-O2 -no-pie -fno-pie"])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("relay(1); act(5);", {"swapoff", "vhangup", "munlock"}),
        ("relay(1); relay(count);", CASES),
        ("for (int i = 0; i < count; i++) relay(i);", CASES),
        ("relay(1); void (*volatile hidden)(int) = act; hidden(0);", CASES),
    ],
)
def test_constant_arguments(arch, flags, body, expected, tmp_path):
    text = f"{HEADERS}{SWITCH} int main(int count) {{ {body} }}"
    assert calls_of(gcc(arch, text, tmp_path / "p", "-s", *flags.split())) & CASES == expected


def test_constant_arguments_reach_into_libc(tmp_path):
    text = HEADERS + 'int main(int count) { return pathconf("/", %s); }'
    assert "statfs" not in calls_of(gcc("x86_64", text % "_PC_PIPE_BUF", tmp_path / "fixed"))
    assert "statfs" in calls_of(gcc("x86_64", text % "_PC_NAME_MAX", tmp_path / "other"))
    assert "statfs" in calls_of(gcc("x86_64", text % "count", tmp_path / "any"))


def test_case_in_a_cold_part(tmp_path):
    cases = "".join(f"case {n}: return getsid({n}) + {n};" for n in range(6))
    text = f"""{HEADERS} __attribute__((cold, noipa)) int rare(void) {{ return vhangup(); }}
    int main(int n) {{ switch (n) {{ {cases} case 6: return rare() + rare(); }}
    __builtin_unreachable(); }}"""
    program = gcc("x86_64", text, tmp_path / "cold")
    assert not re.search(r"j\w+ +\w+ <main.cold>", call("objdump", "-d", program).stdout)
    assert "main.cold" in call("nm", program).stdout
    assert "vhangup" in calls_of(stripped(program, tmp_path / "bare"))


def test_exceptions_and_virtual_calls(tmp_path):
    source = tmp_path / "p.cpp"
    source.write_text("""#include <unistd.h>
    struct Base { virtual void act() {} };
    struct Made : Base { void act() override { vhangup(); } };
    struct Never : Base { void act() override; };
    void Never::act() { acct(0); }
    __attribute__((noipa)) void fail(Base *b) { b->act(); throw 1; }
    int main() { try { fail(new Made); } catch (int) { syncfs(0); } }""")
    call("g++", "-O2", source, "-o", tmp_path / "p")
    assert calls_of(tmp_path / "p") & {"vhangup", "syncfs", "acct"} == {"vhangup", "syncfs"}


def test_array_reached_from_its_end_or_from_before(arch, tmp_path):
    text = f"""{HEADERS} typedef int (*action)();
    static action early[] = {{(action)vhangup, (action)getpid}};
    static long apart[4096] = {{1}};
    static action late[] = {{(action)syncfs, (action)getpid}};
    __attribute__((noipa)) int at(action *base, long index) {{ return base[index](apart); }}
    int main(int count) {{ return at(early + 2, -count) + at(late - 1, count); }}"""
    assert {"vhangup", "syncfs"} <= calls_of(gcc(arch, text, tmp_path / "p"))


def test_assembly_outside_any_function(tmp_path):
    text = r"""__asm__(".text; .type first, @function; first: .cfi_startproc; mov $153, %eax;"
    ".cfi_endproc; .size first, . - first; syscall; lea table(%rip), %rax; ret;"
    "table: .byte 0x74, 1, 0x06, 0xb8, 163, 0, 0, 0, 0x0f, 0x05, 0xc3");
    void first(void); int main(void) { first(); }"""
    assert calls_of(gcc("x86_64", text, tmp_path / "p")) & {"vhangup", "acct"} == {"vhangup"}


def test_call_after_an_unknown_instruction(tmp_path):
    text = HEADERS + r'int main(void) { __asm__(".byte 0x0f, 0xa6, 0xf8"); return !vhangup(); }'
    assert "vhangup" in calls_of(gcc("x86_64", text, tmp_path / "p"))


def test_large_code_model(tmp_path):
    text = f"{HEADERS} static int f(void) {{ return vhangup(); }} int main(void) {{ return f(); }}"
    assert "vhangup" in calls_of(gcc("x86_64", text, tmp_path / "p", "-O0", "-mcmodel=large"))
