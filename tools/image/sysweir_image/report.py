# SPDX-License-Identifier: MIT
"""What every program of an image may do."""

import hashlib
import os
import stat
import struct
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .confine import Json, Program
from .kernel import HARDENING
from .limits import Limits
from .source import Provenance
from .spec import ANY, LAYERS, Override, Service, Spec
from .system import INIT, OWN_PACKAGE, own_programs, program_of, read_users
from .tree import Entry, Tree

REPORT = "report.json"
VERSION = 1

_TABLE = tomllib.loads(Path(__file__).with_name("kinds.toml").read_text())
CRITICAL = frozenset(_TABLE["critical"].split())
KINDS: list[str] = ["stdio", *_TABLE["kinds"]]
_KIND_OF: dict[str, str] = {
    name: kind for kind, names in _TABLE["kinds"].items() for name in names.split()
}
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
    # A script may run anything.
    is_known = not program.open_execs and all(path in programs for path in program.execs)
    return program.execs if is_known else list(programs)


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


def _lacking(spec: Spec, program: Program, override: Override | None) -> str:
    """The layers that the spec wants for it and that it did not get, and why. Else empty."""
    wanted = LAYERS[: LAYERS.index((override and override.layers) or spec.layers) + 1]
    lacking = [layer for layer in wanted if layer not in program.policy["layers"]]
    is_named = override and override.layers
    if not lacking or not (is_named or program.package in (*spec.packages, OWN_PACKAGE)):
        return ""
    if dropped := program.policy["dropped"]:
        reason = dropped[0]["reason"]
    elif "modules" in program.policy:
        reason = "it is dynamic"
    else:
        reason = f"{program.package} did not link it with $CC"
    return f"{program.path} lacks {' and '.join(lacking)}, because {reason}"


def _overrides(spec: Spec, tree: Tree) -> dict[str, Override]:
    return {tree.resolve(path): override for path, override in spec.programs.items()}


def require_named_layers(spec: Spec, programs: list[Program], tree: Tree) -> None:
    overrides = _overrides(spec, tree)
    for program in programs:
        override = overrides.get(program.path)
        own = override.node if override and override.layers else None
        if (own or spec.names_layers()) and (problem := _lacking(spec, program, override)):
            level = program.policy["layers"][-1]
            (own or spec.node)["layers"].refuse(
                f'{problem}: to accept that, write layers = "{level}" '
                f'under [programs."{program.path}"]'
            )


def _shortfalls(spec: Spec, programs: list[Program], tree: Tree) -> Iterator[str]:
    """Where a program did not get what the spec asks for."""
    overrides = _overrides(spec, tree)
    for program in programs:
        override, policy = overrides.get(program.path), program.policy
        if problem := _lacking(spec, program, override):
            yield problem
        linked = set(policy["layers"]) - set(policy["log_layers"]) - {"set"}
        if override and override.syscalls and linked and policy["complete"]:
            yield f"{program.path}: 'syscalls' widens only the set; origin still binds its calls"
        if override and (override.syscalls or override.log) and program.came_with_filter:
            yield f"{program.path}: the filter that it came with still binds it"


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


def _capabilities(entry: Entry) -> list[int]:
    """The numbers of those that it is permitted, from struct vfs_cap_data."""
    _, low, _, high = struct.unpack_from("<4I", entry.capabilities.ljust(16, b"\0"))
    return [number for number in range(64) if (high << 32 | low) >> number & 1]


def _slow_digest(secret: bytes, name: str) -> str:
    return hashlib.scrypt(secret, salt=os.fsencode(name), n=1 << 14, r=8, p=1, dklen=8).hex()


def _digest(tree: Tree, path: str) -> str:
    """One that others may not read may be a password."""
    digest = hashlib.sha256(tree.on_host(path).read_bytes())
    is_open = tree.entries[path].mode & stat.S_IROTH
    return digest.hexdigest()[:16] if is_open else _slow_digest(digest.digest(), path)


def _service(name: str, service: Service, limits: Limits, tree: Tree) -> Json:
    # Arguments and variables may hold a password, so the report has a slow digest of them.
    settings = ascii((service.command[1:], sorted(service.environment.items()), service.directory))
    return {
        "name": name,
        "command": service.command[0],
        "program": program_of(tree, service),
        "user": service.user,
        "console": service.console,
        "settings": _slow_digest(settings.encode(), name),
        "executable": limits.program.path,
        **limits.left,
        "deny": service.deny,
        "runs": ANY if limits.runs is None else limits.runs,
        "shells": limits.shells,
    }


def _files(tree: Tree, given: list[str], programs: dict[str, Program]) -> list[Json]:
    """Those that the spec gives, and the scripts, which are signed like programs."""
    regular, owners = set(tree.regular_files()), {u.uid: n for n, u in read_users(tree).items()}
    scripts = {p for p in regular - programs.keys() if tree.entries[p].mode & 0o111}
    scripts = {path for path in scripts if not tree.is_elf(path)}
    return [
        {
            "path": path,
            "mode": f"{(entry := tree.entries[path]).mode:04o}",
            "owner": owners.get(entry.uid, str(entry.uid)),
            "script": path in scripts,
            "digest": _digest(tree, path) if path in regular else None,
        }
        for path in sorted({*given, *scripts})
        if not tree.on_host(path).is_symlink()
    ]


def make_report(
    spec: Spec,
    programs: list[Program],
    limits: dict[str, Limits],
    tree: Tree,
    sources: list[Provenance],
    given: list[str],
) -> Json:
    by_path = {p.path: replace(p, execs=list(map(tree.resolve, p.execs))) for p in programs}
    started = [program_of(tree, service) for service in spec.services.values()]
    by_path[INIT] = replace(by_path[INIT], execs=[*own_programs(spec)[1:], *started], open_execs=[])
    return {
        "version": VERSION,
        "arch": spec.arch,
        "name": spec.name,
        "release": spec.release,
        "warnings": list(_warnings(spec, programs, tree)),
        "weakening": _weakening(spec),
        "sources": sorted(sources, key=lambda source: (source["name"], source["revision"])),
        "services": [_service(n, service, limits[n], tree) for n, service in spec.services.items()],
        "files": _files(tree, given, by_path),
        "programs": [
            {
                "path": p.path,
                "package": p.package,
                "runs_as": _privilege(tree.entries[p.path]),
                "capabilities": _capabilities(tree.entries[p.path]),
                **p.policy,
                "inheritance": _inheritance(p, by_path),
            }
            for p in by_path.values()
        ],
    }
