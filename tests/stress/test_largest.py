"""The largest policies: who pays for their memory, and whether others still get the CPU."""

import re
import signal

import pytest

from largest import MIB, grow_filter, grow_flow, grow_sections, grow_sfp
from support.batch import ONE_CPU, run_batch, shell_words
from support.segments import PT_FLOW, Segments

GROUPS = "/sys/fs/cgroup"
MOUNT_GROUPS = f"mount -t cgroup2 none {GROUPS} && echo +memory >{GROUPS}/cgroup.subtree_control"
COPIES = 4
# In instructions, as the guest's clock counts those.
LONGEST_WAIT = 10_000_000


@pytest.fixture(scope="module")
def largest(arch, files):
    grow_flow(files / "by_hand.whole", files / "flow")
    (files / "flow.policy").write_bytes(Segments(files / "flow").contents(PT_FLOW))
    grow_filter(files / "by_hand", files / "filter")
    return files


def in_group(name, command, limit="max"):
    group = f"{GROUPS}/{name}"
    return (
        f"mkdir -p {group} && echo {limit} >{group}/memory.max && "
        f"sh -c 'echo $$ >{group}/cgroup.procs && exec {command}'"
    )


def kept_by(name, command):
    """The group's statistics after the command has ended, which the kernel gathers lazily."""
    return f"{in_group(name, command)} >/dev/null 2>&1; sleep 3; cat {GROUPS}/{name}/memory.stat"


def kernel_memory(statistics):
    return int(re.search(r"^kernel (\d+)$", statistics, re.MULTILINE)[1])


def test_memory_is_charged_bounded_and_returned(arch, largest, watched):
    commands = {
        "mount": MOUNT_GROUPS,
        "by hand": in_group("hand", f"./by_hand flow.policy {GROUPS}/hand/memory.stat"),
        "over the limit": f"! ({in_group('small', './flow', limit='8M')})",
        "after that": f"cat {GROUPS}/small/memory.events",
        "filter": kept_by("filter", "./filter"),
        "flow": kept_by("flow", "./flow"),
        "copies": f"for n in $(seq {COPIES}); do cp flow copy$n; done",
        **{n: kept_by("flow", f"./copy{n}") for n in range(1, COPIES + 1)},
        "removed": "rm flow copy* && " + kept_by("flow", "./subject0"),
        "memory": "grep MemTotal /proc/meminfo",
    }
    if arch == "aarch64":
        grow_sfp(largest / "subject1", largest / "sfp", 16 * MIB)
        commands["sfp"] = kept_by("sfp", "./sfp")
    outputs, _ = watched(commands, killing=True)

    for name in {"by hand", "flow", "sfp"} & set(commands):
        assert kernel_memory(outputs[name]) > 16 * MIB, name
    assert kernel_memory(outputs["filter"]) > MIB // 2
    assert "oom_kill 1" in outputs["after that"]
    budget = int(outputs["memory"].split()[1]) * 1024 // 32
    assert kernel_memory(outputs[COPIES]) < budget + MIB < COPIES * 16 * MIB
    assert kernel_memory(outputs["removed"]) < MIB


def test_loading_leaves_the_cpu_to_others(arch, largest, tmp_path):
    """On the ordinary kernel, which is never preempted."""
    runs = {
        "flow": [largest / "flow"],
        "by hand": [largest / "by_hand", largest / "flow.policy", "/dev/null"],
        "filter": [largest / "filter"],
        "sections": [grow_sections(largest / "by_hand", tmp_path / "sections")],
    }
    if arch == "aarch64":
        runs["sfp"] = [grow_sfp(largest / "subject1", tmp_path / "sfp")]
    commands = {
        name: f"{shell_words('cp', program, '/dev/shm/program')} && "
        + shell_words(largest / "lateness", "/dev/shm/program", *arguments)
        for name, (program, *arguments) in runs.items()
    }
    outcomes = run_batch(arch, commands, tmp_path, *ONE_CPU, "--count-instructions", timeout=3600)
    for name, outcome in outcomes.items():
        wait, whole, status = map(int, outcome.output.split())
        print(f"{name}: {whole * 1000} instructions, and at most {wait * 1000} on end")
        assert status == (signal.SIGSYS if name == "sfp" else 0)
        assert wait * 1000 < LONGEST_WAIT < whole * 1000 // 2
