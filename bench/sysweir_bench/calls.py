# SPDX-License-Identifier: MIT
"""What each layer adds to a system call, and what a filter costs to install."""

from statistics import fmean, median

from sysweir_run.kvm import accelerate
from sysweir_run.qemu import Machine

from .filters import write_seccomp, write_xfilter
from .results import Goal, Results, Table
from .sysflow import keep_only_flow
from .workbench import BUILD, Workbench, loaded_again, shell, syscalls_of

#: What the measuring programs need beside an application's set.
_OWN_CALLS = {"getppid", "exit_group", "clock_gettime", "ioctl", "writev", "lseek"}
_SITES = (10, 100, 1000, 10000)
_LOADS = 10
_BARE, _PEER = "no Sysweir in the kernel", "seccomp, tree"


def _on_baseline(bench: Workbench, syscalls: set[str]) -> dict[str, str]:
    commands = {_BARE: "./calls"}
    for shape in ("tree", "linear"):
        for uncached, suffix in (("", ""), ("getppid", ", past its cache")):
            name = write_seccomp(
                bench.files / f"{shape}{uncached}",
                bench.arch,
                syscalls,
                is_tree=shape == "tree",
                uncached=uncached,
            )
            commands[f"seccomp, {shape}{suffix}"] = shell("./calls", name)
    return commands


def _on_sysweir(bench: Workbench, syscalls: set[str], flags: list[str]) -> dict[str, str]:
    plain = bench.compile("calls", *flags)
    bench.compile("calls", *flags, level="origin", name="origin")
    keep_only_flow(bench.compile("calls", *flags, level="flow", name="flow"))
    both = bench.compile("calls", *flags, level="flow", name="both")
    needed = syscalls | syscalls_of(both)
    bench.embed(plain, needed, "xfilter", "xfilter")
    bench.embed(plain, needed, "seccomp", "seccomp")
    bench.embed(both, needed, "all", "xfilter")
    return {
        "no policy": "./calls",
        "xfilter, manual": shell(
            "./calls", write_xfilter(bench.files / "set", bench.arch, syscalls)
        ),
        "xfilter, exec": "./xfilter",
        "seccomp-BPF, exec": "./seccomp",
        "origin": "./origin",
        "flow": "./flow",
        "origin and flow": "./both",
        "set, origin and flow": "./all",
    }


def _loaded_again(command: str) -> str:
    return loaded_again(_LOADS, command.split()[0], command)


def _per_call(bench: Workbench, *, in_cycles: bool) -> Table:
    flags = ["-DCYCLES"] * in_cycles
    syscalls = syscalls_of(bench.app("busybox")) | _OWN_CALLS
    theirs, ours = _on_baseline(bench, syscalls), _on_sysweir(bench, syscalls, flags)
    # More sites mean fewer turns of the loop, so these have baselines of their own.
    many = {f"origin and flow, {sites:,} sites": sites for sites in _SITES}
    for row, sites in many.items():
        bench.compile("calls", *flags, f"-DSITES={sites}", level="flow", name=f"sites{sites}")
        theirs[f"baseline of {row}"] = ours[row] = f"./sites{sites}"
    if bench.arch == "aarch64":
        bench.compile("calls", *flags, level="cfi", name="cfi")
        theirs["cfi without links and checks"] = ours["origin, flow and cfi"] = "./cfi"

    costs = bench.measure(theirs, baseline=True, counted=not in_cycles)
    reloaded = {row: _loaded_again(command) for row, command in ours.items()}
    for row, each in bench.measure(reloaded, counted=not in_cycles).items():
        costs[row] = [fmean(each)]
    rows = {
        row: [cost - costs.get(f"baseline of {row}", costs[_BARE])[0], cost]
        for row, (cost,) in costs.items()
        if not row.startswith("baseline of")
    }
    unit = "Cycles" if in_cycles else "Instructions"
    return Table(f"{unit} for one getppid", ["added", "in all"], rows)


def _arguments(bench: Workbench) -> Table:
    syscalls = syscalls_of(bench.app("busybox")) | _OWN_CALLS | {"getpriority"}
    theirs, ours = {}, {}
    for count in range(3):
        bench.compile("calls", f"-DARGUMENTS={count}", level="flow", name=f"arguments{count}")
        theirs[str(count)] = ours[str(count)] = f"./arguments{count}"
        ours[str(count)] = _loaded_again(ours[str(count)])
    peer = write_seccomp(bench.files / "checking", bench.arch, syscalls, uncached="getpriority")
    bare = bench.measure({**theirs, "peer": shell("./arguments1", peer)}, baseline=True)
    costs = bench.measure(ours)
    # Rows are subtracted, so one load whose sites collide must not move any.
    rows = {f"origin and flow, {n} checked": [median(costs[n]) - bare[n][0]] for n in ours}
    rows["seccomp, tree, 1 checked"] = [bare["peer"][0] - bare["1"][0]]
    return Table("Instructions for a call whose arguments are checked", ["added"], rows)


def _installing(bench: Workbench) -> Table:
    bench.compile("install")
    theirs, ours = {}, {}
    for app in ("pwgen", "busybox"):
        syscalls, path = syscalls_of(bench.app(app)) | _OWN_CALLS, bench.files / app
        ours[f"{app}'s set, xfilter"] = shell(
            "./install", write_xfilter(path, bench.arch, syscalls)
        )
        for shape in ("tree", "linear"):
            name = write_seccomp(
                path.with_name(f"{app}-{shape}"), bench.arch, syscalls, is_tree=shape == "tree"
            )
            theirs[f"{app}'s set, seccomp {shape}"] = shell("./install", name)
    costs = bench.measure(theirs, baseline=True) | bench.measure(ours)
    rows = dict(sorted(costs.items(), reverse=True))
    return Table("Instructions to install a manual filter", ["in all"], rows, decimals=0)


def has_kvm(arch: str) -> bool:
    return accelerate(Machine(arch, BUILD / "lib/sysweir" / arch)).kvm


def measure(bench: Workbench) -> Results:
    calls, installing = _per_call(bench, in_cycles=False), _installing(bench)
    added = {row: round(values[0], 1) for row, values in calls.rows.items()}
    worst_flow = max(cost for row, cost in added.items() if row.startswith("origin and flow"))
    worst_install = max(
        cost / installing.rows[row.replace("xfilter", "seccomp tree")][0]
        for row, (cost,) in installing.rows.items()
        if row.endswith("xfilter")
    )
    worst_xfilter = max(added["xfilter, exec"], added["xfilter, manual"])
    arguments = _arguments(bench)
    none, one, _, peer = (values[0] for values in arguments.rows.values())
    results = Results(
        {"calls": calls, "arguments": arguments, "installing": installing},
        [
            Goal("added to a call without a policy, instructions", added["no policy"], 5),
            Goal("added by xfilter, of seccomp's", worst_xfilter / added[_PEER], 0.12),
            Goal("added by origin and flow, of seccomp's", worst_flow / added[_PEER], 0.25),
            Goal("added by a checked argument, instructions", one - none, 15),
            Goal("added with an argument checked, of seccomp's", one / peer, 0.12),
            Goal("installing an xfilter, of seccomp's", worst_install, 0.05),
        ],
    )
    if has_kvm(bench.arch):
        results.tables["cycles"] = _per_call(bench, in_cycles=True)
    return results
