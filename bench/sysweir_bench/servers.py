# SPDX-License-Identifier: MIT
"""Applications under load, with set, origin and flow."""

from statistics import median

from .filters import write_seccomp
from .results import Goal, Results, Table, percent_more
from .workbench import IN_GUEST, Workbench, repeated, shell, syscalls_of

_NGINX_CONF = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    keepalive_requests 1000000;
    server { listen 127.0.0.1:8080; root .; }
}
"""
_VALUE = "x" * 100
#: A name, a program, and for a server its port, a request, and how the answer ends.
_SERVERS = (
    ("nginx", "nginx", 8080, "GET /page HTTP/1.1\r\nHost: bench\r\n\r\n", "</html>"),
    ("Redis", "redis-server", 6379, f"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$100\r\n{_VALUE}\r\n", "+OK"),
    ("memcached", "memcached", 11211, f"set k 0 0 100\r\n{_VALUE}\r\n", "STORED"),
)
_ARGUMENTS = {
    "nginx": ["-p", IN_GUEST, "-e", "stderr", "-c", "nginx.conf"],
    "redis-server": ["--save", "", "--ignore-warnings", "ARM64-COW-BUG"],
    "memcached": ["-u", "root", "-l", "127.0.0.1"],
    "speedtest1": ["--size", "3", "speed.db"],
}
#: So that the peer's filter can be installed before the exec.
_TO_START = {"execve"}
#: A server's hash seeds and its scheduling differ from run to run.
_RUNS = 9


def _medians(bench: Workbench, commands: dict[str, str], *, baseline: bool) -> dict[str, float]:
    runs = {
        name: command if name == "SQLite" else repeated(_RUNS, command)
        for name, command in commands.items()
    }
    costs = bench.measure(runs, baseline=baseline)
    return {name: median(each) for name, each in costs.items()}


def measure(bench: Workbench) -> Results:
    for helper in ("load", "spawn", "under"):
        bench.compile(helper)
    (bench.files / "nginx.conf").write_text(_NGINX_CONF)
    (bench.files / "page").write_bytes(b"<html>" + b"." * 1000 + b"</html>\r\n")
    (bench.files / "logs").mkdir()

    drivers = {"SQLite": ("speedtest1", "./spawn 0")}
    for name, program, port, request, ending in _SERVERS:
        (bench.files / f"{name}.request").write_bytes(request.encode())
        drivers[name] = program, shell("./load", port, f"{name}.request", ending)

    bare, peers = {}, {}
    for name, (program, driver) in sorted(drivers.items(), key=lambda item: item[0].lower()):
        syscalls = syscalls_of(bench.app(program))
        bench.embed(bench.app(program), syscalls, program, "xfilter")
        peer = write_seccomp(bench.files / program, bench.arch, syscalls | _TO_START)
        command = shell(f"./{program}", *_ARGUMENTS[program])
        bare[name], peers[name] = f"{driver} {command}", f"{driver} ./under {peer} {command}"

    # A kernel without Sysweir ignores the sections, so all three run the same file.
    baseline, ours = _medians(bench, bare, baseline=True), _medians(bench, bare, baseline=False)
    theirs = _medians(bench, peers, baseline=True)
    rows = {
        name: [percent_more(ours[name], cost), percent_more(theirs[name], cost), cost / 1000]
        for name, cost in baseline.items()
    }
    columns = ["% more", "% more under seccomp", "thousands of instructions"]
    title = "One request, or a run of SQLite's speedtest1, with set, origin and flow"
    worst = max(values[0] for values in rows.values())
    return Results(
        {"servers": Table(title, columns, rows, decimals=2)},
        [Goal("the worst application under load, % more", worst, 0.75)],
    )
