"""A confined program under tracers, debuggers and probes."""

import os
import re

import pytest

from support.batch import ONE_CPU, run_batch, shell_words
from support.filters import TYPES
from support.tools import LLVM, SYSEMBED, TOP, call, cc

pytestmark = pytest.mark.guest

NATIVE = os.uname().machine
TRACING = "/sys/kernel/tracing"
# The guest of a foreign architecture has no strace or gdb, so our tracer stands in for both.
PTRACE = ("syscalls", "inject", "steps")
GDB = ["set displaced-stepping off", "break getpid", "run", "stepi 20", "delete", "continue"]

EACH_TYPE = pytest.mark.parametrize("kind", TYPES)


def file_offset(program, pattern):
    """Of the first instruction in getpid that matches."""
    listing = call(LLVM / "llvm-objdump", "--disassemble-symbols=getpid", program).stdout
    address = int(re.search(rf"^ *([0-9a-f]+):.*{pattern}", listing, re.MULTILINE)[1], 16)
    text = re.search(
        r"\.text +PROGBITS +(\w+) (\w+)", call(LLVM / "llvm-readelf", "-S", program).stdout
    )
    return address - int(text[1], 16) + int(text[2], 16)


def uprobes(arch, program, copy):
    probes = {"return probe": f"r:hit {copy}:{file_offset(program, '')}"}
    # AArch64 cannot probe an svc.
    if arch == "x86_64":
        probes["probe on a site"] = f"p:hit {copy}:{file_offset(program, 'syscall')}"
    enable = f"{TRACING}/events/uprobes/hit/enable"
    return {
        name: f"{shell_words('cp', program, copy)} && echo '{probe}' >{TRACING}/uprobe_events && "
        f"echo >{TRACING}/trace && echo 1 >{enable} && {copy} && echo 0 >{enable} && "
        f"grep hit: {TRACING}/trace"
        for name, probe in probes.items()
    }


def tracers(arch, directory, kind):
    """Those that exec no others have a filter too, so that every layer meets the tracer."""
    pointers, setxid = (directory / f"{name}-{kind}" for name in ("pointers", "setxid"))
    for name, program in {"pointers": pointers, "setxid": setxid}.items():
        call(SYSEMBED, "embed", directory / name, "--type", kind, "-o", program)
    commands = {how: [directory / "tracer", how, pointers] for how in PTRACE}
    if arch == NATIVE:
        commands |= {
            "strace follow": ["strace", "-f", "-o", "/dev/null", directory / "processes"],
            "strace threads": ["strace", "-f", "-o", "/dev/null", setxid],
            "strace inject": ["strace", "-e", "inject=getuid,getgid:error=ENOSYS", pointers],
            "gdb": ["/usr/bin/gdb", "-batch", "-nx", *(f"-ex={step}" for step in GDB), pointers],
        }
    lines = {name: shell_words(*words) for name, words in commands.items()}
    return lines | uprobes(arch, pointers, f"/dev/shm/{kind}")


@pytest.fixture(scope="module")
def output_of(arch, layer, tmp_path_factory):
    """Of a command that must have ended well, with no violation."""
    directory = tmp_path_factory.mktemp("tracing")
    for name in ("cases/processes", "cases/pointers", "cases/setxid", "programs/tracer"):
        source, program = TOP / f"tests/{name}.c", directory / name.split("/")[1]
        cc(arch, f"-fsysweir={layer}", "-O2", "-g", source, "-o", program)
    commands = {"setup": f"mount -t tracefs none {TRACING}"}
    for kind in TYPES:
        commands |= {(kind, name): line for name, line in tracers(arch, directory, kind).items()}
    outcomes = run_batch(arch, commands, directory, *ONE_CPU)

    def output(kind, name):
        outcome = outcomes[kind, name]
        assert (outcome.status, outcome.violations) == (0, []), f"{name}: {outcome.output}"
        return outcome.output

    return output


@EACH_TYPE
@pytest.mark.parametrize("how", PTRACE)
def test_ptrace(output_of, kind, how):
    assert int(re.search(r"(\d+) stops", output_of(kind, how))[1]) > 40


@EACH_TYPE
@pytest.mark.only(NATIVE)
def test_strace(output_of, kind):
    for name in ("strace follow", "strace threads"):
        output_of(kind, name)
    assert "(INJECTED)" in output_of(kind, "strace inject")


@EACH_TYPE
@pytest.mark.only(NATIVE)
def test_gdb(output_of, kind):
    assert "Breakpoint 1," in output_of(kind, "gdb") and "exited normally" in output_of(kind, "gdb")


@EACH_TYPE
def test_return_probe(output_of, kind):
    assert "hit:" in output_of(kind, "return probe")


@EACH_TYPE
@pytest.mark.only("x86_64")
def test_probe_on_a_site(output_of, kind):
    assert "hit:" in output_of(kind, "probe on a site")
