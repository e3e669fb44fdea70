# SPDX-License-Identifier: MIT
"""How far flow cuts the calls that are allowed next, against the flat set."""

from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

from .results import Goal, Results, Table
from .sysflow import ANY_NUMBER, State, read_states, section_of
from .workbench import BUILD, IN_GUEST, TOP, BenchError, Workbench, call, shell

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

Visits = Counter[tuple[int, int]]


def _programs(bench: Workbench, name: str) -> list[Path]:
    if name:
        return [bench.app(name)]
    built = bench.apps("flow") / "coreutils/src"
    return [path for path in sorted(bench.app("ls").parent.iterdir()) if _is_from(path, built)]


def _is_from(program: Path, directory: Path) -> bool:
    return any((directory / name).is_file() for name in (program.name, f"g{program.name}"))


def _trace(bench: Workbench, app: str, script: Path) -> dict[str, Visits]:
    """For each program's path, how often it made each call from each site."""
    prefix = bench.apps("flow") / "prefix"
    own = prefix / ("libexec/busybox" if app == "BusyBox" else "bin")
    log = bench.directory / "traces" / app
    log.parent.mkdir(exist_ok=True)
    traced = shell(f"{IN_GUEST}/visits", "/dev/shm/log", "/bin/sh", "-eu", script)
    work = f"mkdir ../work; cd ../work; PATH={shell(own)}:$PATH {traced}"
    bench.boot(f"{work}; {shell('cp', '../log', log)}", "--rw", log.parent)
    visits: dict[str, Visits] = defaultdict(Counter)
    for line, count in Counter(log.read_text().splitlines()).items():
        path, site, number = line.rsplit(maxsplit=2)
        visits[path][int(site), int(number)] = count
    return visits


def _size(states: list[State]) -> int:
    return len({state.number for state in states})


def _open_sites(states: list[State]) -> int:
    return sum(state.number == ANY_NUMBER for state in states)


def _cuts(states: list[State]) -> list[float]:
    """By `mean_next`, and by `transitions`."""
    by_name: dict[int, set[int]] = defaultdict(set)
    for state in states:
        by_name[state.number] |= state.following
    means = fmean(len(state.following) for state in states), fmean(map(len, by_name.values()))
    return [100 * (1 - mean / _size(states)) for mean in means]


def _weighted_cut(states: list[State], visits: Visits) -> float:
    weights = [visits[state.site, state.number] for state in states]
    return 100 * (1 - fmean([len(state.following) for state in states], weights) / _size(states))


def _column_means(rows: list[list[float]]) -> list[float]:
    return [fmean(column) for column in zip(*rows, strict=True)]


def measure(bench: Workbench) -> Results:
    bench.compile("visits")
    with_facts, without_facts = {}, {}
    for app, (name, script) in _APPS.items():
        visits = _trace(bench, app, script)
        figures, weighted, looser_figures = [], [], []
        for program in _programs(bench, name):
            states = read_states(section_of(program))
            if _open_sites(states):
                raise BenchError(f"{program} may make any call, so it has no set to compare with")
            looser = read_states(call(BUILD / "obj/host/bench/sysweir-without-facts", program))
            figures.append([*_cuts(states), _size(states), len({s.site for s in states})])
            looser_figures.append([*_cuts(looser), _size(looser), _open_sites(looser)])
            if str(program) in visits:
                weighted.append(_weighted_cut(states, visits[str(program)]))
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
                [*cuts, "% cut by visits", "calls", "sites"],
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
            Goal("mean cut by mean_next, %", with_facts["mean"][0], 50, is_floor=True),
        ],
    )
