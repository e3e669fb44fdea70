# SPDX-License-Identifier: MIT
"""What origin and flow cost a dynamic program."""

from statistics import median

from .results import Goal, Results, Table, percent_more
from .sysflow import remove_policy
from .workbench import BUILD, Workbench, repeated, shell

_LOADS, _ROUNDS = 7, 300
_STATIC, _DYNAMIC, _PLAIN = "static", "dynamic", "dynamic, without its policy"


def measure(bench: Workbench) -> Results:
    bench.compile("spawn")
    bench.add(BUILD / "lib/sysweir" / bench.arch / "shared/libc.so", "libc.so")
    bench.compile("from_libc", level="flow", name="static")
    dynamic = bench.compile("from_libc", "-dynamic", level="flow", name="dynamic")
    remove_policy(bench.add(dynamic, "plain"))
    files = {_STATIC: "./static", _DYNAMIC: "./dynamic", _PLAIN: "./plain"}
    # So that the loader too is in memory.
    setup = shell(
        "mount", "--bind", "libc.so", BUILD / "lib/sysweir" / bench.arch / "shared/libc.so"
    )
    # A policy's hash is drawn anew for each copy of its file.
    commands = {
        row: repeated(_LOADS, f"{{ cp {file} copy && ./copy; }}") for row, file in files.items()
    }
    calls = bench.measure(commands, setup=setup)
    commands = {row: shell("./spawn", _ROUNDS, file, "end") for row, file in files.items()}
    execs = bench.measure(commands, setup=setup)
    rows = {
        row: [
            median(calls[row][::2]),
            median(calls[row][1::2]),
            execs[row][1] / 1000,
            execs[row][0] / 1000,
        ]
        for row in files
    }
    columns = [
        "getppid from libc",
        "from the program",
        "fork, exec and exit, in thousands",
        "the first time",
    ]
    return Results(
        {"libraries": Table("Instructions under origin and flow", columns, rows)},
        [
            Goal("added to a call from a shared libc", rows[_DYNAMIC][0] - rows[_STATIC][0], 10),
            Goal("a dynamic exec, % more", percent_more(rows[_DYNAMIC][2], rows[_PLAIN][2]), 3),
        ],
    )
