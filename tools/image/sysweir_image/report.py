# SPDX-License-Identifier: MIT
"""What every program of an image may do, and what an update adds to that."""

import json
import tomllib
from collections.abc import Iterator
from pathlib import Path

from .confine import Json, Program
from .host import ImageError
from .spec import Spec
from .system import AGENT, INIT, find_command
from .tree import Tree

REPORT = "report.json"
VERSION = 1

_TABLE = tomllib.loads(Path(__file__).with_name("kinds.toml").read_text())
CRITICAL = frozenset(_TABLE["critical"].split())
KINDS = ["stdio", *_TABLE["kinds"]]
_KIND_OF = {name: kind for kind, names in _TABLE["kinds"].items() for name in names.split()}
_EXEC = {"execve", "execveat"}
_WEAKENING = ("sysweir.permissive", "sysweir.exchange", "ima_appraise", "initcall_blacklist", "evm")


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


def _warnings(spec: Spec, programs: list[Program]) -> Iterator[str]:
    if any("cfi" in program.policy["layers"] for program in programs):
        yield "cfi needs a CPU with pointer authentication; on any other its programs do not start"
    for word in spec.cmdline.split():
        if word.partition("=")[0] in _WEAKENING:
            yield f"'{word}' on the kernel's command line may weaken the image"


def make_report(spec: Spec, programs: list[Program], tree: Tree) -> Json:
    by_path = {program.path: program for program in programs}
    started = [find_command(tree, service.command[0]) or "" for service in spec.services.values()]
    init = by_path[INIT]
    by_path[INIT] = Program(INIT, init.package, init.policy, [AGENT, *started])
    return {
        "version": VERSION,
        "arch": spec.arch,
        "warnings": list(_warnings(spec, programs)),
        "programs": [
            {
                "path": p.path,
                "package": p.package,
                **p.policy,
                "inheritance": _inheritance(p, by_path),
            }
            for p in by_path.values()
        ],
    }


def _read(named: Path) -> dict[str, Json]:
    file = named / REPORT if named.is_dir() else named
    try:
        report = json.loads(file.read_text("utf-8-sig"))
        if report["version"] != VERSION:
            raise ImageError(f"{file} is of version {report['version']}: use a newer Sysweir")
        keys = ("syscalls", "layers", "log_layers", "complete")
        return {
            program["path"]: {key: program[key] for key in keys} for program in report["programs"]
        }
    except OSError as error:
        raise ImageError(
            f"{file}: {error.strerror}: name an image's directory or its report"
        ) from None
    except (ValueError, KeyError, TypeError):
        raise ImageError(f"{file} is not the report of an image") from None


def _enforced(program: Json) -> set[str]:
    return set(program["layers"]) - set(program["log_layers"])


def widenings(old_image: Path, new_image: Path) -> Iterator[tuple[str, str]]:
    """Each program that may do more, and how."""
    old, new = _read(old_image), _read(new_image)
    for path, now in new.items():
        if not (before := old.get(path)):
            yield path, f"is new, and may make {len(now['syscalls'])} system calls"
            continue
        if added := sorted(set(now["syscalls"]) - set(before["syscalls"])):
            yield path, f"may now call {' '.join(added)}"
        if lost := sorted(_enforced(before) - _enforced(now)):
            yield path, f"no longer enforces {' '.join(lost)}"
        if before["complete"] and not now["complete"]:
            yield path, "no longer has a complete policy"
