"""A confined program under tracers, debuggers and probes."""

import os
import re

import pytest

from support.batch import run_batch, shell_words
from support.filters import TYPES
from support.tools import LLVM, SYSEMBED, TOP, call, cc

NATIVE = os.uname().machine
TRACING = "/sys/kernel/tracing"


@pytest.fixture(scope="module", params=TYPES)
def programs(arch, layer, tmp_path_factory, request):
    """Those that exec no others have a filter too, so that every layer meets the tracer."""
    directory = tmp_path_factory.mktemp("tracing")
    for name in ("cases/processes", "cases/pointers", "cases/setxid", "programs/tracer"):
        source, program = TOP / f"tests/{name}.c", directory / name.split("/")[1]
        cc(arch, f"-fsysweir={layer}", "-O2", "-g", source, "-o", program)
    for program in (directory / "pointers", directory / "setxid"):
        call(SYSEMBED, "embed", program, "--type", request.param, "-o", program)
    return directory


def assert_clean(outcomes):
    for name, outcome in outcomes.items():
        assert (outcome.status, outcome.violations) == (0, []), f"{name}: {outcome.output}"


def test_ptrace(arch, programs, tmp_path):
    """The guest of a foreign architecture has no strace or gdb, so this stands in for both."""
    commands = {
        how: shell_words(programs / "tracer", how, programs / "pointers")
        for how in ("syscalls", "inject", "steps")
    }
    outcomes = run_batch(arch, commands, tmp_path)
    assert_clean(outcomes)
    assert all(int(re.search(r"(\d+) stops", o.output)[1]) > 40 for o in outcomes.values())


@pytest.mark.only(NATIVE)
def test_strace(arch, programs, tmp_path):
    inject = ["-e", "inject=getuid,getgid:error=ENOSYS"]
    commands = {
        "follow": shell_words("strace", "-f", "-o", "/dev/null", programs / "processes"),
        "threads": shell_words("strace", "-f", "-o", "/dev/null", programs / "setxid"),
        "inject": shell_words("strace", *inject, programs / "pointers"),
    }
    outcomes = run_batch(arch, commands, tmp_path)
    assert_clean(outcomes)
    assert "(INJECTED)" in outcomes["inject"].output


@pytest.mark.only(NATIVE)
def test_gdb(arch, programs, tmp_path):
    steps = ["set displaced-stepping off", "break getpid", "run", "stepi 20", "delete", "continue"]
    command = [
        "/usr/bin/gdb",
        "-batch",
        "-nx",
        *(f"-ex={step}" for step in steps),
        programs / "pointers",
    ]
    outcomes = run_batch(arch, {"gdb": shell_words(*command)}, tmp_path)
    assert_clean(outcomes)
    assert "Breakpoint 1," in outcomes["gdb"].output and "exited normally" in outcomes["gdb"].output


def file_offset(program, pattern):
    """Of the first instruction in getpid that matches."""
    listing = call(LLVM / "llvm-objdump", "--disassemble-symbols=getpid", program).stdout
    address = int(re.search(rf"^ *([0-9a-f]+):.*{pattern}", listing, re.MULTILINE)[1], 16)
    text = re.search(
        r"\.text +PROGBITS +(\w+) (\w+)", call(LLVM / "llvm-readelf", "-S", program).stdout
    )
    return address - int(text[1], 16) + int(text[2], 16)


def test_return_probe_and_probe_on_a_site(arch, programs, tmp_path):
    copy = "/dev/shm/pointers"
    probes = {"return": f"r:hit {copy}:{file_offset(programs / 'pointers', '')}"}
    # AArch64 cannot probe an svc.
    if arch == "x86_64":
        probes["site"] = f"p:hit {copy}:{file_offset(programs / 'pointers', 'syscall')}"
    commands = {
        "setup": f"mount -t tracefs none {TRACING} && "
        + shell_words("cp", programs / "pointers", copy)
    }
    for name, probe in probes.items():
        enable = f"{TRACING}/events/uprobes/hit/enable"
        commands[name] = (
            f"echo '{probe}' >{TRACING}/uprobe_events && echo >{TRACING}/trace && echo 1 >{enable}"
            f" && {copy} && echo 0 >{enable} && grep hit: {TRACING}/trace"
        )
    assert_clean(run_batch(arch, commands, tmp_path))
