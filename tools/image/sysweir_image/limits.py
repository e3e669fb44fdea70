# SPDX-License-Identifier: MIT
"""What binds a service and all that it starts: the programs that may run, and what is denied."""

import json
import posixpath
from dataclasses import dataclass
from pathlib import Path

from .confine import Json, Program
from .host import ImageError, Installation, run
from .recipe import Recipe
from .spec import ANY, Service, Spec
from .system import find_command, interpreters_of, program_of
from .tree import Tree

#: Of all services together. init holds each open.
_MOST_FILES = 900
_SHELLS = "sh ash bash csh dash fish hush ksh mksh tcsh zsh perl python3".split()


@dataclass(frozen=True)
class Limits:
    #: The ELF file that runs: the service's program, or its interpreter.
    program: Program
    #: None for any.
    runs: list[str] | None
    #: These run only on behalf of those.
    interpreters: list[str]
    #: Those of both that run whatever they are told to.
    shells: list[str]
    #: For PR_SET_DENIAL. May be empty.
    denial: bytes
    #: The keys powers and socket_families, of its program less what is denied.
    left: Json


class Limiter:
    def __init__(
        self, tree: Tree, spec: Spec, programs: list[Program], here: Installation, work: Path
    ) -> None:
        self._tree, self._spec, self._sysembed, self._work = tree, spec, here.sysembed, work
        self._programs = {program.path: program for program in programs}
        self._shells = {
            tree.resolve(path) for path in tree.entries if posixpath.basename(path) in _SHELLS
        }

    def _listed(self, service: Service, names: list[str]) -> list[str]:
        """A directory stands for the programs in it."""
        found = []
        for name in names:
            real = self._tree.resolve(posixpath.join(service.directory, name))
            if "/" in name and self._tree.on_host(real).is_dir():
                inside = (path for path in self._tree.entries if posixpath.dirname(path) == real)
                found += [p for path in inside if (p := find_command(self._tree, service, path))]
            elif program := find_command(self._tree, service, name):
                found.append(program)
            else:
                service.node["runs"].refuse(f"the image has no program '{name}'")
        return found

    def _recipe_of(self, program: Program) -> Recipe | None:
        is_built = program.package in self._spec.packages
        return self._spec.recipes[program.package] if is_built else None

    def _families(self, service: Service, program: Program, runs: list[str] | None) -> list[str]:
        """Empty for no limit. A recipe speaks only for its own programs."""
        if service.socket_families:
            return [] if service.socket_families == ANY else list(service.socket_families)
        recipe = self._recipe_of(program)
        return list(recipe.socket_families or ()) if recipe and runs == [program.path] else []

    def _runs(self, service: Service, program: Program, left: Json) -> list[str] | None:
        if service.runs == ANY:
            return None
        own = program_of(self._tree, service)
        if "exec" not in left["powers"]:
            return [own]
        by_recipe = recipe.runs if (recipe := self._recipe_of(program)) else None
        if program.open_execs and service.runs is None and by_recipe is None:
            service.node.refuse(
                f"{program.path} can start programs that its code does not name, in "
                f"{', '.join(program.open_execs[:3])}: list those that it needs, as in "
                f'runs = ["/usr/bin/helper"]; or write runs = [] for none, or runs = "{ANY}"'
            )
        # What is not installed cannot run.
        named = (find_command(self._tree, service, n) for n in (*program.execs, *(by_recipe or ())))
        listed = self._listed(service, list(service.runs or ()))
        return sorted({own, *filter(None, named), *listed})

    def _left(self, service: Service, program: Program) -> Json:
        policy = {key: program.policy[key] for key in ("arch", "syscalls", "arguments")}
        if not interpreters_of(self._tree, program.path):
            policy["program"] = program.path
        text = json.dumps({**policy, "denied": service.deny})
        left = json.loads(run(self._sysembed, "inspect", "--json", "-", stdin=text))
        return {key: left[key] for key in ("powers", "socket_families")}

    def _denial(self, service: Service, families: list[str], paths: list[str]) -> bytes:
        lists = {"--deny": service.deny, "--socket-families": families}
        if not (options := [f"{key}={','.join(names)}" for key, names in lists.items() if names]):
            return b""
        files = [self._tree.on_host(path) for path in paths if path in self._programs]
        run(
            self._sysembed,
            "export",
            *files,
            "--format=denial",
            *options,
            "-o",
            self._work / "denial",
        )
        return (self._work / "denial").read_bytes()

    def _of(self, service: Service) -> Limits:
        own = program_of(self._tree, service)
        chain = [
            path for path in (own, *interpreters_of(self._tree, own)) if path in self._programs
        ]
        if not chain:
            service.node["command"].refuse(f"{own} is neither a program nor a script with #!")
        program = self._programs[chain[0]]
        left = self._left(service, program)
        runs = self._runs(service, program, left)
        interpreters = sorted(
            {path for each in runs or () for path in interpreters_of(self._tree, each)}
            - set(runs or ())
        )
        bound = list(self._programs) if runs is None else [*runs, *interpreters]
        shells = sorted(self._shells.intersection(bound))
        if families := self._families(service, program, runs):
            own_families = families if left["socket_families"] is None else left["socket_families"]
            left["socket_families"] = sorted(n for n in own_families if n.upper() in families)
        denial = self._denial(service, families, bound)
        return Limits(program, runs, interpreters, shells, denial, left)

    def of_all(self) -> dict[str, Limits]:
        limits = {name: self._of(service) for name, service in self._spec.services.items()}
        if (
            sum(len(each.runs or ()) + len(each.interpreters) for each in limits.values())
            > _MOST_FILES
        ):
            raise ImageError(
                f'the services may start more than {_MOST_FILES} programs: write runs = "{ANY}"'
            )
        return limits
