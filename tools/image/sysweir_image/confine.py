# SPDX-License-Identifier: MIT
"""Gives every program of the tree its exec filter, and keeps what `sysembed explain` will need."""

import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .host import LLVM, ImageError, Installation, run
from .spec import Override
from .tree import Tree

Json = dict[str, Any]

INCOMPLETE = (
    "its set may lack calls, so these fail with ENOSYS and are logged, instead of killing it; "
    "'dlopen' and 'syscalls' under [programs] complete it"
)


@dataclass(frozen=True)
class Program:
    path: str
    package: str
    #: As `sysembed inspect` gives it.
    policy: Json
    #: The programs that its code names, and where it starts one that it does not.
    execs: list[str]
    open_execs: list[str]
    #: It had a filter before the image gave it one.
    came_with_filter: bool = False


class Confiner:
    def __init__(self, tree: Tree, here: Installation, work: Path, debug: Path) -> None:
        self._tree, self._sysembed, self._debug = tree, here.sysembed, debug
        self._policies = work / "policies"

    def _policy_file(self, path: str, suffix: str = "") -> Path:
        return self._policies / f"{path.lstrip('/')}{suffix}.json"

    def find_programs(self) -> list[str]:
        """Extracts all the policies at once, so that each library is read once."""
        root = self._tree.root
        summary = run(
            *("sh", "-c", '"$@" || [ $? = 1 ]', "sh"),
            *(self._sysembed, "extract", "--root", root, root, "--json", "-o", self._policies),
        )
        if failures := json.loads(summary)["failures"]:
            lines = "\n  ".join(failures).replace(str(root), "")
            lines = re.sub(": give --root.*", "", lines)
            raise ImageError(
                f"these programs get no policy, so they cannot be in the image:\n  {lines}"
            )
        return [path for path in self._tree.regular_files() if self._policy_file(path).exists()]

    def _inspect(self, file: Path) -> Json:
        policy: Json = json.loads(
            run(self._sysembed, "inspect", "--json", "--root", self._tree.root, file)
        )
        return policy

    def _keep_debug_file(self, path: str) -> None:
        """The facts and symbols leave the image. Stock programs have none, and stay as they are."""
        file, copy = self._tree.on_host(path), self._debug / path.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
        run(LLVM / "llvm-strip", file)

    def confine(self, path: str, override: Override | None, is_ours: bool) -> Program:
        file, found = self._tree.on_host(path), self._policy_file(path)
        in_root: list[str | Path] = ["--root", self._tree.root]
        if override and override.dlopen is not None:
            libraries = self._policy_file(path, ".dlopen")
            libraries.write_text(json.dumps([{"path": library} for library in override.dlopen]))
            run(self._sysembed, "extract", *in_root, file, "--dl-file", libraries, "-o", found)
        extracted = json.loads(found.read_text())

        policies: list[str | Path] = ["--policy", found]
        is_vouched_for = extracted["complete"]
        # A correct program may have a plug-in where nothing showed it.
        is_certain = is_vouched_for and not extracted["assumed"]
        if override and override.syscalls is not None:
            is_vouched_for = is_certain = True
            self._policy_file(path, ".more").write_text(json.dumps(override.syscalls))
            policies += ["--policy", self._policy_file(path, ".more")]
        action = "log" if override and "set" in override.log else "kill" if is_certain else "errno"

        came_with_filter = bool(override) and "filters" in self._inspect(file)
        if is_ours:
            self._keep_debug_file(path)
        # A filter that it came with stays, so the image allows it no more than that did.
        options = [
            *policies,
            "--action",
            action,
            "--add",
            "--signed-children",
            "--allow-incomplete",
            *(f"--deny={name}" for name in (override.deny if override else ())),
        ]
        run(self._sysembed, "embed", file, *options, "-o", file)
        policy = self._inspect(file)
        policy["warnings"] += [INCOMPLETE] * (action == "errno" and not is_vouched_for)
        execs, open_execs = extracted["execs"], extracted["open_execs"]
        if "exec" not in policy["powers"]:
            execs, open_execs = [], []
        elif not (execs or open_execs) or not is_vouched_for:
            open_execs = open_execs or ["the program"]
        package = self._tree.entries[path].package
        return Program(path, package, policy, execs, open_execs, came_with_filter)

    def confine_all(
        self, paths: list[str], overrides: dict[str, Override], stock: str
    ) -> list[Program]:
        def confine(path: str) -> Program:
            entry = self._tree.entries[path]
            try:
                return self.confine(path, overrides.get(path), entry.package not in ("", stock))
            except ImageError as error:
                raise ImageError(
                    f"{path}: {str(error).replace(str(self._tree.root), '')}"
                ) from None

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as workers:
            return list(workers.map(confine, paths))
