"""Glitches, injected through ptrace. Origin and flow only log, so cfi stands alone."""

import os
import random
import re
import signal
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import groupby

import pytest

from support.batch import ONE_CPU, run_batch, shell_words
from support.sfp import Sfp
from support.tools import TOP, cc, symbol_address

pytestmark = [pytest.mark.guest, pytest.mark.only("aarch64")]

SVC, RET = 0xD4000001, 0xD65F03C0
BR, REGISTER_FIELD, NO_STATE = 0xD61F0000, 0x3E0, 0xFFFFFFFF
PATCH_LENGTH = 3
# An inline site, one behind syscall(), and a cancellation point.
UMASK, SETGID, CLOSE = CALLS = (166, 144, 57)
GETPID, WRITE, EXIT_GROUP, OPENAT, FCNTL = 172, 64, 94, 56, 25
FLAGS = {"none": ["-fsysweir=none"], "cfi": ["-fsysweir=cfi", "-fsysweir-log=origin,flow"]}


@dataclass(frozen=True)
class Step:
    pc: int
    instruction: int
    x8: int


@dataclass(frozen=True)
class Result:
    status: int
    calls: list[int]
    output: bytes
    logged_by: set[str]

    def signal(self):
        return os.WIFSIGNALED(self.status) and os.WTERMSIG(self.status)


class Target:
    """A fault is an index into the program's steps, an action and a value."""

    def __init__(self, arch, level, directory):
        self.arch, self.directory, self.boots = arch, directory, 0
        self.glitch, self.program = directory / "glitch", directory / "glitched"
        cc(arch, "-O2", "-fsysweir=none", TOP / "tests/programs/glitch.c", "-o", self.glitch)
        source = TOP / "tests/programs/glitched.c"
        cc(arch, "-O2", "-static", *FLAGS[level], source, "-o", self.program)
        lines = self.boot("trace").output.splitlines()
        # The instruction after a system call stops twice, and runs once.
        steps = [Step(*(int(word, 16) for word in line.split())) for line, _ in groupby(lines)]
        self.steps = steps
        self.main = [step.pc for step in steps].index(symbol_address(self.program, "main"))
        self.sites = [index for index, step in enumerate(steps) if step.instruction == SVC]

    def boot(self, argument):
        self.boots += 1
        # The environment's size decides some of libc's first steps.
        command = f"cp {shell_words(self.program)} /dev/shm && " + shell_words(
            "env", "-i", self.glitch, argument, "/dev/shm/glitched"
        )
        outcome = run_batch(self.arch, {0: command}, self.directory / str(self.boots), *ONE_CPU)[0]
        assert outcome.status == 0, outcome.output
        return outcome

    def site_of(self, number):
        return next(index for index in self.sites if self.steps[index].x8 == number)

    def calls_from(self, start):
        return [self.steps[index].x8 for index in self.sites if index >= start]

    def inject(self, faults):
        """Returns the result of each, and the violations that cfi logged."""
        pcs = [step.pc for step in self.steps]
        plan = self.directory / "faults"
        plan.write_text(
            "".join(
                f"{pcs[index]} {pcs[:index].count(pcs[index])} {action} {value}\n"
                for index, action, value in faults
            )
        )
        outcome = self.boot(plan)
        logged_by = defaultdict(set)
        for layer, pid in re.findall(
            r"layer=(\w+) action=log pid=(\d+)", "\n".join(outcome.violations)
        ):
            logged_by[pid].add(layer)
        answers = (line.split(";") for line in outcome.output.splitlines())
        results = [
            Result(
                int(status), list(map(int, calls.split())), bytes.fromhex(output), logged_by[pid]
            )
            for pid, status, calls, output in answers
        ]
        assert len(results) == len(faults)
        return results, [line for line in outcome.violations if "layer=cfi action=kill" in line]


@pytest.fixture(scope="module")
def targets(arch, tmp_path_factory):
    return {level: Target(arch, level, tmp_path_factory.mktemp(level)) for level in FLAGS}


def inject_into_both(targets, make_faults):
    """Each fault must pass unnoticed without cfi, and be killed with it."""
    plain, violations = targets["none"].inject(make_faults(targets["none"]))
    assert not violations and not any(result.signal() == signal.SIGSYS for result in plain)
    protected, violations = targets["cfi"].inject(make_faults(targets["cfi"]))
    assert all(result.signal() == signal.SIGSYS for result in protected), protected
    assert len(violations) == len(protected)
    return plain, protected, violations


def test_each_flipped_bit_of_the_number_is_caught_before_the_call(targets):
    flips = [(number, number ^ 1 << bit) for number in CALLS for bit in range(32)]
    plain, protected, violations = inject_into_both(
        targets, lambda target: [(target.site_of(right), "x8", wrong) for right, wrong in flips]
    )
    assert [result.calls[0] % 2**32 for result in plain] == [wrong for _, wrong in flips]
    assert not any(result.calls for result in protected)
    assert all(" check=entry " in line for line in violations)


def start_of_sequence(target, site):
    """Where the number is chosen or linked, whichever comes first."""
    steps, start = target.steps, site - PATCH_LENGTH
    while steps[start].x8 == steps[site].x8 and steps[start - 1].pc == steps[start].pc - 4:
        start -= 1
    return start


@pytest.mark.parametrize("skipped", ["svc", "sequence"])
def test_a_skipped_call_is_caught(targets, skipped):
    def skips(target):
        sites = [target.site_of(number) for number in CALLS]
        starts = sites if skipped == "svc" else [start_of_sequence(target, site) for site in sites]
        return [
            (start, "pc", target.steps[site].pc + 4)
            for start, site in zip(starts, sites, strict=True)
        ]

    plain, protected, _ = inject_into_both(targets, skips)
    assert b"mask 22" in plain[0].output and b"group 0" in plain[1].output
    assert CLOSE not in plain[2].calls and plain[2].status == 0
    assert not any(result.calls for result in protected)


def test_another_handler_is_caught_before_it_runs(targets):
    # Either would show that it had run. So would none at all, past the table.
    wrong = [(UMASK, GETPID), (SETGID, EXIT_GROUP), (CLOSE, WRITE), (UMASK, 1000)]
    plain, protected, violations = inject_into_both(
        targets, lambda target: [(target.site_of(right), "dispatch", to) for right, to in wrong]
    )
    assert b"mask 22" in plain[0].output and os.WEXITSTATUS(plain[1].status) == 1000 % 256
    assert not any(result.output for result in protected)
    assert all(" check=handler " in line for line in violations)


def test_a_call_that_wrong_data_adds_is_left_to_origin_and_flow(targets):
    """With O_CLOEXEC, open() goes on to fcntl by a path of its own."""
    target = targets["cfi"]
    start = [step.pc for step in target.steps].index(symbol_address(target.program, "open"))
    (honest, wrong), killed = target.inject(
        [(start, "x1", os.O_RDONLY), (start, "x1", os.O_CLOEXEC)]
    )
    assert FCNTL not in honest.calls and not honest.logged_by
    assert wrong.calls[:2] == [OPENAT, FCNTL] and wrong.logged_by == {"origin", "flow"}
    assert not killed


def random_fault(target, dice):
    kind = dice.choice(["pc", "x8", "skip"])
    if kind == "pc":
        index = dice.randrange(target.main, len(target.steps))
        return kind, (index, "pc", target.steps[index].pc ^ 1 << dice.randrange(2, 16))
    index = dice.choice([site for site in target.sites if site > target.main])
    step = target.steps[index]
    if kind == "x8":
        return kind, (index, "x8", step.x8 ^ 1 << dice.randrange(32))
    return kind, (index, "pc", step.pc + 4)


def runs_into_a_computed_jump(sfp, address):
    """Or into a return, with x28 untouched. Either may lead back to where the fault was."""
    while sfp.instruction_at(address) & ~REGISTER_FIELD not in (RET & ~REGISTER_FIELD, BR):
        if sfp.state_at(address + 4) != sfp.state_at(address) or sfp.state_at(address) == NO_STATE:
            return False
        address += 4
    return True


def stays_in_its_state(sfp, source, target):
    """The two share a state or lead into one, or a register chooses where the target leads."""
    return runs_into_a_computed_jump(sfp, target) or any(
        sfp.state_at(source + step) == sfp.state_at(target + step) for step in (0, 4)
    )


@pytest.mark.wide
def test_campaign(targets, request):
    target, dice = targets["cfi"], random.Random(request.config.getoption("seed"))
    kinds, faults = zip(*(random_fault(target, dice) for _ in range(1200)), strict=True)
    (honest, *results), _ = target.inject([(target.main, "nothing", 0), *faults])
    assert honest.status == 0 and honest.output == b"denied, group 1000, mask 77\n"

    sfp, counts = Sfp(target.program), Counter()
    for kind, (index, _, value), result in zip(kinds, faults, results, strict=True):
        if result.signal():
            verdict = "caught" if result.signal() == signal.SIGSYS else "crashed"
        elif result.logged_by:
            verdict = "left to origin and flow"
        elif result.calls != target.calls_from(index):
            verdict = "unnoticed, with other calls"
        elif (result.status, result.output) != (honest.status, honest.output):
            verdict = "unnoticed, with other data"
        else:
            verdict = "no effect"
        counts[kind, verdict] += 1
        if verdict not in ("caught", "crashed"):
            assert kind == "pc" and stays_in_its_state(sfp, target.steps[index].pc, value)

    print(
        *(f"{kind}: {count} {verdict}" for (kind, verdict), count in sorted(counts.items())),
        sep="\n",
    )
    assert not counts["pc", "unnoticed, with other calls"]
    assert counts["pc", "caught"] > 10 * counts["pc", "unnoticed, with other data"]
