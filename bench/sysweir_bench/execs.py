# SPDX-License-Identifier: MIT
"""What each layer adds to a fork, an exec and an exit."""

from statistics import median

from .results import Goal, Results, Table, percent_more
from .sysflow import remove_policy
from .workbench import Workbench, loaded_again, shell, syscalls_of

_ROUNDS = 300
#: The kernel frees in batches, and a run may get more than its share of that.
_RUNS = 5
_BARE, _OTHER_BUILD = "no Sysweir in the kernel", "the same, built with -fsysweir=none"


def measure(bench: Workbench) -> Results:
    bench.compile("spawn")
    confined = bench.app("busybox")
    syscalls = syscalls_of(confined)
    # Another build may cross one more page boundary, which costs as much as a policy.
    plain = bench.add(confined, "plain/busybox")
    remove_policy(plain)
    theirs = {_BARE: plain, _OTHER_BUILD: bench.add(bench.app("busybox", "none"), "none/busybox")}
    ours = {
        "no policy": plain,
        "xfilter": bench.embed(plain, syscalls, "xfilter/busybox", "xfilter"),
        "seccomp-BPF": bench.embed(plain, syscalls, "seccomp/busybox", "seccomp"),
        "origin and flow": bench.add(confined, "flow/busybox"),
        "set, origin and flow": bench.embed(confined, syscalls, "all/busybox", "xfilter"),
    }
    if bench.arch == "aarch64":
        ours["origin, flow and cfi"] = bench.add(bench.app("busybox", "cfi"), "cfi/busybox")

    costs: dict[str, list[float]] = {}
    for programs in (theirs, ours):
        files = {row: path.relative_to(bench.files) for row, path in programs.items()}
        commands = {
            row: loaded_again(_RUNS, file, shell("./spawn", _ROUNDS, file, "true"))
            for row, file in files.items()
        }
        for row, each in bench.measure(commands, baseline=programs is theirs).items():
            costs[row] = [median(each[::2]), median(each[1::2])]
    rows = {
        row: [percent_more(mean, costs[_BARE][1]), mean / 1000, first / 1000]
        for row, (first, mean) in costs.items()
    }
    columns = ["% more", "thousands of instructions", "the same, for a file's first exec"]
    goals = {"origin and flow": 2, "origin, flow and cfi": 100}
    return Results(
        {"execs": Table("Fork, exec and exit of BusyBox's true", columns, rows)},
        [
            Goal(f"fork, exec and exit with {row}, % more", rows[row][0], most)
            for row, most in goals.items()
            if row in rows
        ],
    )
