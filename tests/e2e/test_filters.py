"""Programs with an embedded filter, on the patched kernel."""

import errno
import os
import re
from pathlib import Path

import pytest

from support.batch import ONE_CPU, run_batch, shell_words
from support.every_number import AGREES, DISAGREES, MARK, RANDOM_SETS, compiler_arguments
from support.filters import FIRST_ARGUMENT, GETSID, NUMBER, TYPES, bpf_refusing, embed
from support.tools import KILLED, SYSEMBED, TOP, call, cc, compile_text, inspect, run_in_guest

pytestmark = pytest.mark.guest

# Every other number makes the longest jumps.
SETS = {**RANDOM_SETS, "alternate": range(0, 1024, 2), "all": range(1024)}


@pytest.fixture(scope="module")
def stepper(arch, tmp_path_factory):
    program = tmp_path_factory.mktemp("filters") / "stepper"
    cc(arch, "-O2", "-g", TOP / "tests/programs/stepper.c", "-o", program)
    return program


def with_bpf(program, code, output):
    output.with_suffix(".bpf").write_bytes(code)
    call(SYSEMBED, "embed", program, "--bpf", output.with_suffix(".bpf"), "-o", output)
    return output


def test_filter_agrees_with_its_set_on_every_number(arch, tmp_path):
    launcher = tmp_path / "launcher"
    launcher.with_suffix(".c").write_text(
        "#include <unistd.h>\nint main(int n, char **v) { execv(v[1], v); }"
    )
    cc(arch, launcher.with_suffix(".c"), "-o", launcher)
    with_bpf(launcher, bpf_refusing({FIRST_ARGUMENT: MARK}, errno.EDOM), launcher)

    commands = {}
    for name, numbers in SETS.items():
        checker = tmp_path / f"check-{name}"
        cc(arch, "-fsysweir=none", "-O1", *compiler_arguments(numbers), "-o", checker)
        for kind in TYPES:
            options = ("--type", kind, "--action", "errno")
            program = embed(checker, numbers, tmp_path / f"{name}-{kind}", *options)
            commands[name, kind] = "exec " + shell_words(launcher, program)
    wrong = embed(tmp_path / "check-256", SETS[256][:-1], tmp_path / "wrong", "--action", "errno")
    commands["wrong"] = "exec " + shell_words(launcher, wrong)

    statuses = {name: o.status for name, o in run_batch(arch, commands, tmp_path, *ONE_CPU).items()}
    assert statuses.pop("wrong") == DISAGREES
    assert statuses == dict.fromkeys(statuses, AGREES[arch])


def test_argument_filter(arch, stepper, tmp_path):
    commands = {}
    for pid in (0, 1):
        code = bpf_refusing({NUMBER: GETSID[arch], FIRST_ARGUMENT: pid}, errno.EPERM)
        commands[pid] = shell_words(with_bpf(stepper, code, tmp_path / str(pid)), "try")
    outcomes = run_batch(arch, commands, tmp_path, *ONE_CPU)
    assert (outcomes[0].output, outcomes[1].output) == ("narrow\n", "wide\n")
    (described,) = inspect(tmp_path / "0")["filters"]
    assert (described["conditional"], described["actions"]) == (["getsid"], ["errno"])


@pytest.mark.parametrize("kind", TYPES)
def test_violation_is_fatal_and_explained(arch, stepper, tmp_path, kind):
    allowed = set(inspect(stepper)["syscalls"]) - {"getsid"}
    program = embed(stepper, allowed, tmp_path / "stepper", "--type", kind)
    assert any("lacks calls" in text and "getsid" in text for text in inspect(program)["warnings"])
    killed = run_in_guest(program, "whoami", "try", status=KILLED)
    assert killed.stdout == "root\n"
    assert re.search(r"layer=set action=kill .* syscall=getsid .* filter=own", killed.stderr)
    # Stale return addresses may lie above the caller's.
    callers = r"from +(\w+ \(\S+\)\n +)*\w+ \(stepper.c:\d+\)"
    assert re.search(rf"in +syscall \(syscall.c:\d+\)\n +{callers}", killed.stderr)
    assert "add getsid to its policy" in killed.stderr

    spared = run_in_guest("--append", "sysweir.permissive=1", program, "try")
    assert spared.stdout == "wide\n" and "layer=set action=log" in spared.stderr


@pytest.mark.wide("aarch64")
def test_a_flood_hides_no_other_violation(arch, tmp_path):
    flood = 30_000
    text = f"""#include <unistd.h>
    int main(void) {{ for (int i = 0; i < {flood}; i++) getppid(); getsid(0); }}"""
    program = compile_text(arch, text, tmp_path / "p")
    embed(
        program, set(inspect(program)["syscalls"]) - {"getppid", "getsid"}, program, "--action=log"
    )
    log = tmp_path / "log"
    said = run_in_guest("--append", "audit=1", "--log", log, program).stderr
    dropped = sum(map(int, re.findall(r"sysweir: dropped lines=(\d+)", said)))
    assert said.count("syscall=getsid") == 1 and said.count("syscall=getppid") + dropped == flood
    assert dropped > flood * 0.9
    # Audit counts each record, also those that the log then leaves out.
    assert max(map(int, re.findall(r"type=1490 audit\(\S+:(\d+)\)", log.read_text()))) < flood / 10
    assert "audit_lost" not in log.read_text()


@pytest.mark.parametrize("name", ["stopped_while_blocked", "vdso_fallback", "timer_storm"])
def test_calls_that_the_kernel_arranges(arch, tmp_path, name):
    source, program = TOP / f"tests/cases/{name}.c", tmp_path / "plain"
    cc(arch, "-O2", source, "-o", tmp_path / "linked")
    cc(arch, "-O2", "-fsysweir=none", source, "-o", program)
    allowed = inspect(tmp_path / "linked")["syscalls"]
    assert "restart_syscall" not in allowed
    commands = {
        kind: shell_words(embed(program, allowed, tmp_path / kind, "--type", kind))
        for kind in TYPES
    }
    outcomes = run_batch(arch, {"plain": shell_words(program), **commands}, tmp_path, *ONE_CPU)
    assert outcomes["plain"].status == 0
    assert outcomes["xfilter"] == outcomes["seccomp"] == outcomes["plain"]


@pytest.mark.only(os.uname().machine)
@pytest.mark.parametrize("kind", TYPES)
def test_stock_dynamic_program(arch, tmp_path, kind):
    stock, text = Path("/usr/bin/sort"), "pear\napple\nfig\n"
    trace = run_in_guest("strace", stock, input=text).stderr
    allowed = set(re.findall(r"^(\w+)\(", trace, re.MULTILINE)) - {"execve"}
    program = embed(stock, allowed, tmp_path / "sort", "--type", kind)

    confined = run_in_guest(program, input=text)
    assert (confined.stdout, confined.stderr) == ("apple\nfig\npear\n", "")
    assert call(program, input=text).stdout == confined.stdout

    embed(stock, allowed - {"sched_getaffinity"}, program, "--type", kind)
    explained = run_in_guest(program, input=text, status=KILLED).stderr
    assert re.search(r"in +\w*sched_getaffinity.* of /.*libc.so", explained)
