# SPDX-License-Identifier: MIT
"""The cfi layer on programs that mostly compute."""

import bz2
from pathlib import Path
from statistics import geometric_mean

from .results import Goal, Results, Table, percent_more
from .workbench import LLVM, Workbench, call, shell

_WORK = {
    "awk": [
        "busybox",
        "awk",
        "{ for (i = 1; i <= NF; i++) n[$i]++ } END { print length(n) }",
        "text",
    ],
    "bc": ["busybox", "bc", "-l", "pi.bc"],
    "bunzip2": ["busybox", "bunzip2", "-c", "text.bz2"],
    "bzip2": ["busybox", "bzip2", "-c", "text"],
    "gzip": ["busybox", "gzip", "-9", "-c", "text"],
    "lzop": ["busybox", "lzop", "-c", *["text"] * 8],
    "sed": ["busybox", "sed", "-E", r"s/([a-z]+) ([a-z]+)/\2 \1/g", "text"],
    "sha512sum": ["busybox", "sha512sum", *["text"] * 8],
    "sort": ["busybox", "sort", *["text"] * 4],
    "SQLite": ["speedtest1", "--size", "2", "--memdb"],
}
_MEAN = "geometric mean"


def _code_size(program: Path) -> int:
    lines = call(LLVM / "llvm-size", "-A", program).decode().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(".text"))


def measure(bench: Workbench) -> Results:
    if bench.arch != "aarch64":
        return Results({})
    bench.compile("spawn")
    (bench.files / "text.bz2").write_bytes(bz2.compress(bench.sample_text().read_bytes()))
    (bench.files / "pi.bc").write_text("scale = 200; 4 * a(1); quit\n")
    sizes = {}
    for program in ("busybox", "speedtest1"):
        plain, grown = (
            _code_size(bench.add(bench.app(program, level), f"{level}/{program}"))
            for level in ("none", "cfi")
        )
        sizes[program] = [grown / plain]
    sizes[_MEAN] = [geometric_mean(ratio for (ratio,) in sizes.values())]

    def run(level: str, *, baseline: bool) -> dict[str, float]:
        commands = {
            name: shell("./spawn", 1, f"{level}/{program}", *arguments)
            for name, (program, *arguments) in _WORK.items()
        }
        costs = {
            name: mean for name, (_, mean) in bench.measure(commands, baseline=baseline).items()
        }
        return costs | {_MEAN: geometric_mean(costs.values())}

    bare, checked = run("none", baseline=True), run("cfi", baseline=False)
    unchecked = run("cfi", baseline=True)
    rows = {
        name: [percent_more(checked[name], cost), percent_more(unchecked[name], cost), cost / 1e6]
        for name, cost in bare.items()
    }
    columns = ["% more", "% more without links and checks", "millions of instructions"]
    return Results(
        {
            "cfi": Table("Computing under cfi", columns, rows),
            "cfi-size": Table("Code under cfi", ["times the size"], sizes, decimals=2),
        },
        [
            Goal("cfi, % more instructions", rows[_MEAN][0], 40),
            Goal("cfi, times the code", sizes[_MEAN][0], 2),
        ],
    )
