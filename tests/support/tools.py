"""The commands under test."""

import json
import re
import subprocess
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / "build"
CC, RUN, SYSEMBED = (BUILD / "bin" / name for name in ("sysweir-cc", "sysweir-run", "sysembed"))
CXX, IMAGE = BUILD / "bin/sysweir-c++", BUILD / "bin/sysweir-image"
LLVM = Path("/usr/lib/llvm-19/bin")
KILLED = 159
LAYERS = ["origin", "flow", "cfi"]
KSELFTESTS = sorted(
    source.stem for source in (TOP / "kernel/src/tools/testing/selftests/sysweir").glob("*_test.c")
)
# conftest.py sets it for each test.
may_boot = True


def call(*args, status=0, **options):
    """Runs a command, and checks its exit status unless that is None."""
    options.setdefault("text", True)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(arg) for arg in args], capture_output=True, **options)
    assert status in (None, result.returncode), f"{args}\n{result.stdout}\n{result.stderr}"
    return result


def cc(arch, *args, **options):
    return call(CC, f"--target={arch}-linux-musl", *args, **options)


def compile_text(arch, text, output, *flags):
    source = output.with_suffix(".c")
    source.write_text(text)
    cc(arch, "-O2", "-g", *flags, source, "-o", output)
    return output


def inspect(program):
    return json.loads(call(SYSEMBED, "inspect", "--json", program).stdout)


def run_in_guest(*args, timeout=120, **options):
    assert may_boot, "give this test the marker 'guest', or `make check` would boot one"
    return call(RUN, "--timeout", timeout, *args, **options)


def highest_level(arch):
    return "cfi" if arch == "aarch64" else "flow"


def layers_of(level):
    return LAYERS[: LAYERS.index(level) + 1]


def symbol_address(program, name):
    symbols = call(LLVM / "llvm-nm", program).stdout
    return int(re.search(rf"^(\w+) . {name}$", symbols, re.MULTILINE)[1], 16)


def app_root(arch, level):
    return BUILD / "apps" / f"{arch}-{level}"


def stress_options(arch):
    """For sysweir-run: the kernel with the debugging aids."""
    kernel = BUILD / "lib/sysweir" / arch / "kernel-stress"
    return ("--kernel", kernel, "--memory", "2G")
