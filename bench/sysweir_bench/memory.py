# SPDX-License-Identifier: MIT
"""The memory that each layer takes, for BusyBox and for ten BusyBoxes in one program."""

from pathlib import Path

from .results import Goal, Results, Table
from .workbench import BUILD, LLVM, Workbench, call, shell, syscalls_of

#: How many copies a program has, and how many processes run it.
_CROWDS = ((1, 1000), (10, 20))

_MAIN = """#include <signal.h>
{declarations}
int main(int argc, char **argv) {{
  raise(SIGSTOP);
  return {calls};
}}
"""


def _copies_of_busybox(bench: Workbench, level: str, count: int) -> list[Path]:
    """Objects that each hold all of it and of its libc, and export only a main of their own."""
    tree = bench.apps(level) / "busybox"
    sysroot = BUILD / "lib/sysweir" / bench.arch / ("sysroot-cfi" if level == "cfi" else "sysroot")
    whole = bench.directory / f"{level}.o"
    call(
        *(BUILD / "lib/sysweir/ld.lld", "-r", "--unique", "-S", "-u", "main", "-o", whole),
        *(tree / "applets/built-in.o", *sorted(tree.rglob("lib.a")), sysroot / "usr/lib/libc.a"),
    )
    copies = [bench.directory / f"{level}{number}.o" for number in range(count)]
    for number, copy in enumerate(copies):
        renamed = ("--keep-global-symbol=main", f"--redefine-sym=main=main{number}")
        call(LLVM / "llvm-objcopy", *renamed, whole, copy)
    return copies


def _link(bench: Workbench, level: str, copies: list[Path]) -> Path:
    source, output = bench.directory / "main.c", bench.files / f"{level}-{len(copies)}"
    names = [f"main{number}" for number in range(len(copies))]
    source.write_text(
        _MAIN.format(
            declarations="\n".join(f"int {name}(int, char **);" for name in names),
            calls=" + ".join(
                f"(argc == {i} ? {name}(argc, argv) : 0)" for i, name in enumerate(names)
            ),
        )
    )
    bench.cc(level, "-s", source, *copies, "-o", output)
    return output


def measure(bench: Workbench) -> Results:
    bench.compile("crowd")
    most = max(copies for copies, _ in _CROWDS)
    objects = dict.fromkeys(("none", "origin", "flow"), _copies_of_busybox(bench, "flow", most))
    if bench.arch == "aarch64":
        objects["cfi"] = _copies_of_busybox(bench, "cfi", most)

    tables = {}
    for copies, processes in _CROWDS:
        programs = {level: _link(bench, level, own[:copies]) for level, own in objects.items()}
        syscalls = syscalls_of(programs["flow"])
        programs["set"] = bench.embed(programs["none"], syscalls, f"set-{copies}", "xfilter")

        def taken(program: Path, count: int = processes, baseline: bool = False) -> list[float]:
            # A boot each, so that none finds slabs that another has left half empty.
            command = shell("./crowd", count, f"./{program.name}")
            return bench.measure({"": command}, baseline=baseline)[""]

        bare_kernel, bare_pages = taken(programs["none"], baseline=True)
        rows = {}
        for level in ("none", "set", *list(objects)[1:]):
            kernel, pages = taken(programs[level])
            added = kernel - bare_kernel
            rows[level] = [added / processes, (pages - bare_pages) / processes, added]
        for program in programs.values():
            program.unlink()
        size = "BusyBox" if copies == 1 else f"{copies} BusyBoxes in one program"
        tables[f"memory-{copies}"] = Table(
            f"KiB added for {processes:,} processes of {size}",
            ["kernel, each", "private pages, each", "kernel, in all"],
            rows,
        )
    cfi = tables["memory-1"].rows.get("cfi")
    goal = "KiB for each process of BusyBox under cfi"
    return Results(tables, [Goal(goal, cfi[0] + cfi[1], 128)] if cfi else [])
