"""Each guard, from the compiler to the kill: the same attack works without it."""

import re
import struct

import pytest

from support.batch import ONE_CPU, run_batch, shell_words
from support.tools import (
    KILLED,
    LLVM,
    SYSEMBED,
    TOP,
    call,
    cc,
    compile_text,
    run_in_guest,
    symbol_address,
)

pytestmark = pytest.mark.guest

LEVELS = {
    "none": ["-fsysweir=none"],
    "origin": ["-fsysweir=origin"],
    "flow": [],
    "logged": ["-fsysweir-log=origin,flow"],
}
# The layer that stops each attack, and the symbol that its corrupted pointer holds.
ATTACKS = {
    "mapped": ("origin", "privileged"),
    "number": ("origin", "bare_site"),
    "order": ("flow", "privileged"),
    "handler": ("flow", "privileged"),
    "thread": ("flow", "privileged"),
}


def attack_command(program, attack):
    return [program, attack, f"{symbol_address(program, ATTACKS[attack][1]):x}"]


@pytest.fixture(scope="module")
def programs(arch, tmp_path_factory):
    directory = tmp_path_factory.mktemp("guards")
    source = TOP / "tests/programs/misbehave.c"
    for level, flags in LEVELS.items():
        cc(arch, "-O2", "-g", "-static", *flags, source, "-o", directory / level)
    return directory


@pytest.fixture(scope="module")
def outcomes(arch, programs):
    commands = {(level, "behave"): shell_words(programs / level, "behave") for level in LEVELS}
    for level in LEVELS:
        for attack in ATTACKS:
            commands[level, attack] = "exec " + shell_words(
                *attack_command(programs / level, attack)
            )
    return run_batch(arch, commands, programs)


def assert_survived(outcome):
    assert (outcome.status, outcome.output) == (0, "survived\n")


@pytest.mark.parametrize("level", LEVELS)
def test_honest_run_is_untouched(outcomes, level):
    assert (outcomes[level, "behave"].status, outcomes[level, "behave"].violations) == (0, [])


@pytest.mark.parametrize("attack", ATTACKS)
def test_attack_dies_only_under_its_layer(outcomes, attack):
    layer = ATTACKS[attack][0]
    for level in ("none", "origin", "flow"):
        outcome = outcomes[level, attack]
        if level in ("flow", layer):
            assert (outcome.status, outcome.output) == (KILLED, "")
            (line,) = outcome.violations
            assert f"layer={layer} action=kill" in line
            assert ("syscall=getsid" if layer == "flow" else "syscall=getuid") in line
        else:
            assert_survived(outcome)
            assert not outcome.violations


def test_handler_is_judged_from_the_handler_state(outcomes):
    assert "previous=signal" in outcomes["flow", "handler"].violations[0]


@pytest.mark.parametrize("attack", ATTACKS)
def test_log_action_kills_nothing(outcomes, attack):
    assert_survived(outcomes["logged", attack])
    assert f"layer={ATTACKS[attack][0]} action=log" in outcomes["logged", attack].violations[0]


def test_permissive_boot_logs_and_audits(programs):
    command = attack_command(programs / "flow", "order")
    log = programs / "permissive.log"
    result = run_in_guest("--append", "sysweir.permissive=1 audit=1", "--log", log, *command)
    assert result.stdout == "survived\n"
    assert "layer=flow action=log" in result.stderr
    assert re.search(r"audit: type=1490 .*sysweir: violation layer=flow", log.read_text())


def test_runner_names_the_function(programs):
    result = run_in_guest(*attack_command(programs / "flow", "order"), status=KILLED)
    assert re.search(r"in +syscall \(syscall\.c:\d+\)", result.stderr)
    assert re.search(r"after +getuid \(getuid\.c:\d+\)", result.stderr)


def test_line_from_a_stripped_program_is_explained_later(arch, programs, tmp_path):
    stripped, debug = tmp_path / "stripped", tmp_path / "debug"
    call(LLVM / "llvm-strip", programs / "flow", "-o", stripped)
    call(LLVM / "llvm-objcopy", "--only-keep-debug", programs / "flow", debug)
    log = tmp_path / "log"
    run_in_guest(
        "--log", log, stripped, *attack_command(programs / "flow", "order")[1:], status=KILLED
    )

    for file in (programs / "flow", debug):
        answer = call(SYSEMBED, "explain", file, input=log.read_text()).stdout
        assert (
            "from getuid to this getsid" in answer and "getuid.c:" in answer and "remedy" in answer
        )
    other = compile_text(arch, "int main(void) { return 0; }", tmp_path / "other")
    assert (
        "another build ID"
        in call(SYSEMBED, "explain", other, input=log.read_text(), status=1).stderr
    )


def test_damaged_policy_fails_the_exec_and_the_shell_lives(arch, programs, tmp_path):
    good = (programs / "flow").read_bytes()
    start = good.index(b"SWFL")
    (size,) = struct.unpack_from("<I", good, start + 16)
    variants = {"cut": good[: start + size // 2]}
    for offset in (0, 8, 28, 64, size - 8):
        variants[offset] = (
            good[: start + offset] + bytes([good[start + offset] ^ 1]) + good[start + offset + 1 :]
        )

    commands = {}
    for name, contents in variants.items():
        file = tmp_path / f"damaged-{name}"
        file.write_bytes(contents)
        file.chmod(0o755)
        commands[name] = f"{shell_words(file)} behave; echo lives $?"
        call(SYSEMBED, "inspect", file, status=2)
    for outcome in run_batch(arch, commands, tmp_path, *ONE_CPU).values():
        assert outcome.output.endswith("lives 126\n"), outcome.output
        assert "sysweir: refused" in outcome.violations[0]


def test_syscall_sequence_is_in_the_sysroot(arch, tmp_path):
    text = """
        #include <errno.h>
        #include <linux/sysweir.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(void) {
          return syscall(SYS_syscall_sequence, "", 1, 0, SYSWEIR_LAYER_FLOW) < 0 ? errno : 0;
        }"""
    commands = {
        level: shell_words(compile_text(arch, text, tmp_path / level, f"-fsysweir={level}"))
        for level in ("none", "flow")
    }
    outcomes = run_batch(arch, commands, tmp_path, *ONE_CPU)
    bad_message, exists = 74, 17
    assert (outcomes["none"].status, outcomes["flow"].status) == (bad_message, exists)
