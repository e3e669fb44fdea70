# SPDX-License-Identifier: MIT
"""How far flow cuts the calls that are allowed next, against the flat set."""

from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

from .replay import Replay
from .results import Goal, Results, Table
from .sysflow import ANY_NUMBER, Machine, State, section_of
from .workbench import BUILD, IN_GUEST, TOP, BenchError, Workbench, call, inspect, shell

_WORKLOADS = TOP / "tests/apps/workloads"
#: The program that stands for each application, or none for all of coreutils', and its work.
_APPS = {
    "coreutils": ("", _WORKLOADS / "coreutils.sh"),
    "BusyBox": ("busybox", TOP / "examples/workload.sh"),
    "pwgen": ("pwgen", _WORKLOADS / "pwgen.sh"),
    "SQLite": ("sqlite3", _WORKLOADS / "sqlite.sh"),
    "nginx": ("nginx", _WORKLOADS / "nginx.sh"),
    "Redis": ("redis-server", _WORKLOADS / "redis.sh"),
    "memcached": ("memcached", _WORKLOADS / "memcached.sh"),
}


def _programs(bench: Workbench, name: str) -> list[Path]:
    if name:
        return [bench.app(name)]
    built = bench.apps("flow") / "coreutils/src"
    return [path for path in sorted(bench.app("ls").parent.iterdir()) if _is_from(path, built)]


def _is_from(program: Path, directory: Path) -> bool:
    return any((directory / name).is_file() for name in (program.name, f"g{program.name}"))


def _trace(bench: Workbench, app: str, script: Path) -> list[str]:
    prefix = bench.apps("flow") / "prefix"
    own = prefix / ("libexec/busybox" if app == "BusyBox" else "bin")
    log = bench.directory / "traces" / app
    log.parent.mkdir(exist_ok=True)
    traced = shell(f"{IN_GUEST}/visits", "/dev/shm/log", "/bin/sh", "-eu", script)
    work = f"mkdir ../work; cd ../work; PATH={shell(own)}:$PATH {traced}"
    bench.boot(f"{work}; {shell('cp', '../log', log)}", "--rw", log.parent)
    return log.read_text().splitlines()


def _size(states: list[State]) -> int:
    return len({state.number for state in states})


def _open_sites(states: list[State]) -> int:
    return sum(state.number == ANY_NUMBER for state in states)


def _cuts(machine: Machine) -> list[float]:
    """By `mean_next`, and by `transitions`."""
    by_name: dict[int, set[int]] = defaultdict(set)
    for state in machine.states:
        by_name[state.number] |= state.following
    means = machine.mean_next(), fmean(map(len, by_name.values()))
    return [100 * (1 - mean / _size(machine.states)) for mean in means]


def _weighted_cut(machine: Machine, visits: Counter[int]) -> float:
    mean = fmean([len(machine.following(cursor)) for cursor in visits], list(visits.values()))
    return 100 * (1 - mean / _size(machine.states))


def _constrained(program: str) -> float:
    """The share of its states' scalar arguments that have rules."""
    scalars = inspect(Path(program))["scalars"]
    return 100 * float(scalars["constrained"] / scalars["all"])


def _column_means(rows: list[list[float]]) -> list[float]:
    return [fmean(column) for column in zip(*rows, strict=True)]


def measure(bench: Workbench) -> Results:
    bench.compile("visits")
    with_facts, without_facts = {}, {}
    for app, (name, script) in _APPS.items():
        machines = {str(path): Machine(section_of(path)) for path in _programs(bench, name)}
        visits = Replay(machines).run(_trace(bench, app, script))
        figures, weighted, looser_figures = [], [], []
        for program, machine in machines.items():
            states = machine.states
            if _open_sites(states):
                raise BenchError(f"{program} may make any call, so it has no set to compare with")
            looser = Machine(call(BUILD / "obj/host/bench/sysweir-without-facts", program))
            counts = [_size(states), len(states), machine.split_count, machine.size / 1024]
            figures.append([*_cuts(machine), *counts, _constrained(program)])
            looser_figures.append(
                [*_cuts(looser), _size(looser.states), _open_sites(looser.states)]
            )
            if program in visits:
                weighted.append(_weighted_cut(machine, visits[program]))
        by_state, by_name, *sizes = _column_means(figures)
        with_facts[app] = [by_state, by_name, fmean(weighted), *sizes]
        without_facts[app] = _column_means(looser_figures)
    for rows in (with_facts, without_facts):
        rows["mean"] = _column_means(list(rows.values()))

    cuts = ["% cut by mean_next", "% cut by transitions"]
    return Results(
        {
            "tightness": Table(
                "The cut in calls allowed next",
                [*cuts, "% cut by visits", "calls", "states", "splits", "KiB", "% of scalars"],
                with_facts,
            ),
            "without-facts": Table(
                "The same without the compiler's facts",
                [*cuts, "calls", "sites that take any number, each counted as one call"],
                without_facts,
            ),
        },
        [
            Goal("mean cut by transitions, %", with_facts["mean"][1], 40, is_floor=True),
            Goal("mean cut by mean_next, %", with_facts["mean"][0], 65, is_floor=True),
            Goal("mean cut by visits, %", with_facts["mean"][2], 55, is_floor=True),
        ],
    )
