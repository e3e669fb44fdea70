# SPDX-License-Identifier: MIT
"""What the threads of a serving process can still do, by the phase that the kernel has them in."""

from .results import Goal, Results, Table
from .workbench import IN_GUEST, Workbench, inspect, shell

#: From Ghavamnia et al., "Temporal System Call Specialization for Attack Surface Reduction".
_CRITICAL = set(
    "accept accept4 bind chmod clone connect execve execveat fork listen mprotect ptrace "
    "recvfrom setgid setreuid setuid socket".split()
)
#: As Rajagopalan et al. publish them for SysPart.
_SYSPART = {"nginx": "11, with execve", "Redis": "7, with execve", "memcached": "9"}
_GOALS = {"nginx": 10, "memcached": 8}

_NGINX_CONF = "pid nginx.pid; events {} http { access_log off; server { listen 8080; root .; } }"
#: The program, its arguments, and a request. Root starts each, as an init would.
_SERVERS = {
    "nginx": (
        ["nginx", "-p", IN_GUEST, "-e", "stderr", "-c", "nginx.conf", "-g", "daemon off;"],
        "./busybox wget -q -O - http://127.0.0.1:8080/nginx.conf | grep -q pid",
    ),
    "Redis": (
        ["redis-server", "--save", "", "--ignore-warnings", "ARM64-COW-BUG"],
        "echo PING | ./busybox nc -w 1 127.0.0.1 6379 | grep -q PONG",
    ),
    "memcached": (
        ["memcached", "-u", "nobody", "-l", "127.0.0.1"],
        "printf 'version\\r\\nquit\\r\\n' | ./busybox nc 127.0.0.1 11211 | grep -q VERSION",
    ),
    "dnsmasq": (
        ["dnsmasq", "-k", "-C/dev/null", "-R", "-gnogroup", "-x", "pid", "-A/a.test/192.0.2.1"],
        "./busybox nslookup -type=a a.test 127.0.0.1 | grep -q 192.0.2.1",
    ),
}
#: Where a server has forked, its children serve.
_SCRIPT = """
chmod a+rx .
{server} >/dev/null &
until {request}; do sleep 0.2; done 2>/dev/null
for turn in 1 2 3 4; do {request}; done
serving=$(grep -l "^PPid:.$!$" /proc/[0-9]*/status | cut -d/ -f3)
for process in ${{serving:-$!}}; do grep -h ^SysweirPhase: /proc/$process/task/*/status; done
kill $!
"""


def measure(bench: Workbench) -> Results:
    bench.add(bench.app("busybox", "none"), "busybox")
    (bench.files / "nginx.conf").write_text(_NGINX_CONF)
    (bench.files / "logs").mkdir()
    rows, goals, notes = {}, [], []
    for name, ((program, *arguments), request) in _SERVERS.items():
        policy = inspect(bench.add(bench.app(program), program))
        script = _SCRIPT.format(server=shell(f"./{program}", *arguments), request=request)
        phases = [
            policy["phases"][int(line.split()[1])] for line in bench.boot(script).splitlines()
        ]
        calls, powers = (
            {n for each in phases for n in each[key]} for key in ("syscalls", "powers")
        )
        kept = calls & _CRITICAL
        whole = set(policy["syscalls"])
        rows[name] = [len(kept), "execve" in kept, len(calls), len(powers)]
        rows[f"{name}, at its start"] = [
            *(len(whole & _CRITICAL), "execve" in whole, len(whole), len(policy["powers"]))
        ]
        published = f" (SysPart: {_SYSPART[name]})" if name in _SYSPART else ""
        notes.append(
            f"{name} on {bench.arch} keeps {len(kept)}{published}: {' '.join(sorted(kept))}; "
            f"and the powers {' '.join(sorted(powers))}."
        )
        if name in _GOALS:
            goals.append(Goal(f"critical calls of a serving {name}", len(kept), _GOALS[name]))
    columns = ["of the 17 critical calls", "execve", "calls", "powers"]
    table = Table("What the threads of a serving process keep", columns, {}, 0, notes)
    table.rows = {row: [float(value) for value in values] for row, values in rows.items()}
    return Results({"phases": table}, goals)
