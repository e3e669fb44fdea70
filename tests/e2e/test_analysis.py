"""The analysis as a whole: its shape, its cost, and what it shows a maintainer."""

import json
import re
import resource

import pytest

from support.stock import gcc
from support.tools import LLVM, SYSEMBED, TOP, call, cc, inspect

X86 = "x86_64"
FOLDERS = ["formats", "target", "ir", "load", "runtime", "lift", "solve", "cfi"]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_uses_only_those_before_it(folder):
    files = [file for file in (TOP / "analysis/lib" / folder).rglob("*") if file.is_file()]
    used = {name for file in files for name in re.findall(r'#include "(\w+)/', file.read_text())}
    assert files and used <= {"llvm", "sysweir", *FOLDERS[: FOLDERS.index(folder) + 1]}


CATCHES = """extern "C" {
    int getpgid(int), getsid(int);
    int __gxx_personality_v0() { return getpgid(0); }
    void *__cxa_begin_catch(void *thrown) { return thrown; }
    void __cxa_end_catch() {}
    void may_throw();
    }
    int main() { try { may_throw(); } catch (...) { return getsid(0); } }"""


@pytest.mark.parametrize("shape", ["-fPIE", "-fno-pic"])
def test_landing_pads_under_an_unknown_unwinder(arch, shape, tmp_path):
    (tmp_path / "catches.cpp").write_text(CATCHES)
    (tmp_path / "throws.c").write_text(
        "void _Unwind_RaiseException(void) {}\nvoid may_throw(void) { _Unwind_RaiseException(); }"
    )
    target = f"--target={arch}-linux-musl"
    call(LLVM / "clang", target, "-O2", shape, "-c", "catches.cpp", cwd=tmp_path)
    flags = ["-no-pie"] * (shape == "-fno-pic")
    said = cc(arch, *flags, "catches.o", "throws.c", "-o", "p", cwd=tmp_path).stderr
    assert {"getpgid", "getsid"} <= set(inspect(tmp_path / "p")["syscalls"])
    assert "without flow, because an exception may resume main" in said


def test_many_callers_of_one_long_table(tmp_path):
    count = 6000
    calls = f"if (x > 0) x += table[x % {count}](x - 1);"
    bodies = [calls if n % 4 == 0 else "getsid(0);" * (n == count - 1) for n in range(count)]
    (tmp_path / "p.c").write_text(
        "#include <unistd.h>\nextern long (*const table[])(long);\n"
        + "".join(f"long f{n}(long x) {{ {body} return x; }}\n" for n, body in enumerate(bodies))
        + f"long (*const table[])(long) = {{{','.join(f'f{n}' for n in range(count))}}};\n"
        + "int main(int count) { return table[count](count); }"
    )
    cc(X86, "-w", "-c", "p.c", cwd=tmp_path)
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    cc(X86, "p.o", "-o", "p", cwd=tmp_path)
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before < 5
    assert "getsid" in inspect(tmp_path / "p")["syscalls"]


def test_dump_and_time_trace(tmp_path):
    stock = gcc(X86, "int main(void) { return getsid(0); }", tmp_path / "stock", "-static")
    cc(X86, "-std=gnu89", "-w", "stock.c", "-o", "ours", "-Wl,--time-trace", cwd=tmp_path)
    for program in (stock, tmp_path / "ours"):
        dump = call(SYSEMBED, "extract", "--dump", program).stdout
        assert re.search(r"function getsid.*\n  b0:\n(    .*\n)*?.*r0 = copy.8 0x7c", dump)
    events = json.loads((tmp_path / "ours.time-trace").read_text())["traceEvents"]
    assert {"Total Sysweir: lift", "Total Sysweir: order"} <= {event["name"] for event in events}
