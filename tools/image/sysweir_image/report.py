# SPDX-License-Identifier: MIT
"""What every program of an image may do."""

import stat
import tomllib
from collections.abc import Iterator
from pathlib import Path

from .confine import Json, Program
from .kernel import HARDENING
from .source import Provenance
from .spec import LAYERS, Spec
from .system import AGENT, INIT, OWN_PACKAGE, program_of
from .tree import Entry, Tree

REPORT = "report.json"
VERSION = 1

_TABLE = tomllib.loads(Path(__file__).with_name("kinds.toml").read_text())
CRITICAL = frozenset(_TABLE["critical"].split())
KINDS: list[str] = ["stdio", *_TABLE["kinds"]]
_KIND_OF: dict[str, str] = {
    name: kind for kind, names in _TABLE["kinds"].items() for name in names.split()
}
_EXEC = {"execve", "execveat"}
_WEAKENING = {
    *(word.partition("=")[0] for word in HARDENING),
    *("sysweir.permissive", "sysweir.exchange", "evm", "lsm", "rdinit"),
    # What the kernel's configuration leaves on, or shut.
    *("mitigations", "nokaslr", "init_on_alloc", "randomize_kstack_offset", "hardened_usercopy"),
    *("ia32_emulation", "syscall.x32", "vsyscall"),
}


def kind_of(syscall: str) -> str:
    return _KIND_OF.get(syscall, KINDS[0])


def _children(program: Program, programs: dict[str, Program]) -> list[str]:
    if not _EXEC & set(program.policy["syscalls"]):
        return []
    # A script may run anything.
    is_known = program.execs is not None and all(path in programs for path in program.execs)
    return (program.execs or []) if is_known else list(programs)


def _inheritance(program: Program, programs: dict[str, Program]) -> Json:
    """Under seccomp a set must hold those of all the programs that may come after it."""
    reached = list(dict.fromkeys([program.path, *_children(program, programs)]))
    for path in reached:
        if len(reached) < len(programs):
            reached += [
                child for child in _children(programs[path], programs) if child not in reached
            ]
    own = set(program.policy["syscalls"])
    added = {name for path in reached for name in programs[path].policy["syscalls"]} - own
    return {
        "descendants": len(reached) - 1,
        "syscalls": len(own | added),
        "percent": round(100 * len(added) / max(len(own), 1), 1),
        "added": sorted(added),
        "critical": sorted(added & CRITICAL),
        "kinds": [kind for kind in KINDS if kind in map(kind_of, added)],
    }


def _shortfalls(spec: Spec, programs: list[Program], tree: Tree) -> Iterator[str]:
    """Where a program did not get what the spec asks for."""
    overrides = {tree.resolve(path): override for path, override in spec.programs.items()}
    for program in programs:
        override, policy = overrides.get(program.path), program.policy
        wanted = LAYERS[: LAYERS.index((override and override.layers) or spec.layers) + 1]
        lacking = [layer for layer in wanted if layer not in policy["layers"]]
        if lacking and program.package in (*spec.packages, OWN_PACKAGE):
            yield f"{program.path} lacks {' and '.join(lacking)}: see the log of {program.package}"
        linked = set(policy["layers"]) - set(policy["log_layers"]) - {"set"}
        if override and override.syscalls and linked and policy["complete"]:
            yield f"{program.path}: 'syscalls' widens only the set; origin still binds its calls"


def _warnings(spec: Spec, programs: list[Program], tree: Tree) -> Iterator[str]:
    if any("cfi" in program.policy["layers"] for program in programs):
        yield "cfi needs a CPU with pointer authentication; on any other its programs do not start"
    yield from (f"'{word}' on the kernel's command line may weaken it" for word in _weakening(spec))
    yield from _shortfalls(spec, programs, tree)


def _weakening(spec: Spec) -> list[str]:
    return [w for w in spec.cmdline.split() if w.partition("=")[0].replace("-", "_") in _WEAKENING]


def _privilege(entry: Entry) -> list[str]:
    bits = {stat.S_ISUID: f"user {entry.uid}", stat.S_ISGID: f"group {entry.gid}"}
    return [whom for bit, whom in bits.items() if entry.mode & bit]


def make_report(spec: Spec, programs: list[Program], tree: Tree, sources: list[Provenance]) -> Json:
    by_path = {program.path: program for program in programs}
    started = [program_of(tree, service) for service in spec.services.values()]
    init = by_path[INIT]
    by_path[INIT] = Program(INIT, init.package, init.policy, [AGENT, *started])
    return {
        "version": VERSION,
        "arch": spec.arch,
        "warnings": list(_warnings(spec, programs, tree)),
        "weakening": _weakening(spec),
        "sources": sorted(sources, key=lambda source: (source["name"], source["revision"])),
        "programs": [
            {
                "path": p.path,
                "package": p.package,
                "runs_as": _privilege(tree.entries[p.path]),
                **p.policy,
                "inheritance": _inheritance(p, by_path),
            }
            for p in by_path.values()
        ],
    }
