# SPDX-License-Identifier: MIT
"""Gives every program of the tree its policy, and keeps what `sysembed explain` will need."""

import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .debian import PACKAGE as STOCK
from .host import LLVM, ImageError, Installation, run
from .libraries import facts_in_reach
from .spec import LAYERS, Override
from .system import interpreters_of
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


def _is_library(path: str) -> bool:
    return bool(re.search(r"\.so[.\d]*$", path))


class Confiner:
    def __init__(
        self, tree: Tree, layers: str, here: Installation, work: Path, debug: Path
    ) -> None:
        self._layers = layers
        #: The paths that have a debug file.
        self.kept: list[str] = []
        self._tree, self._sysembed, self._debug = tree, here.sysembed, debug
        self._policies = work / "policies"

    def _policy_file(self, path: str, suffix: str = "") -> Path:
        return self._policies / f"{path.lstrip('/')}{suffix}.json"

    def runnable_libraries(self) -> list[str]:
        """Such as libc. A filter changes them, so they get theirs before others record them."""
        tree = self._tree
        named = (path for path in tree.regular_files() if _is_library(path) and tree.is_elf(path))
        likely = (path for path in named if b".interp" in tree.on_host(path).read_bytes())
        return [path for path in likely if interpreters_of(tree, path)]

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

    def _keep_debug_file(self, path: str) -> Path:
        """What was built here loses its facts and symbols. A given file stays whole."""
        file, copy = self._tree.on_host(path), self._debug / path.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
        self.kept.append(path)
        if self._tree.entries[path].package:
            run(LLVM / "llvm-strip", file)
        return copy

    def strip_libraries(self) -> list[Path]:
        """Before any policy, which records their digests. Returns their debug files."""
        own = (p for p in self._tree.regular_files() if self._tree.entries[p].package != STOCK)
        return [self._keep_debug_file(p) for p in own if _is_library(p) and self._tree.is_elf(p)]

    def _layer_options(self, path: str, override: Override | None, carried: Json) -> list[str]:
        """A static program's link has decided. A dynamic one's did not see this root."""
        named = override.layers if override else None
        if _is_library(path) or ("origin" in carried["layers"] and "modules" not in carried):
            return []
        if named or self._tree.entries[path].package == STOCK:
            wanted = LAYERS[1 : LAYERS.index(named or self._layers) + 1]
        else:
            lost = (each["layer"] for each in carried.get("dropped", ()))
            wanted = (*carried["layers"], *lost)
        layers = [layer for layer in ("origin", "flow") if layer in wanted]
        logged = [layer for layer in layers if override and layer in override.log]
        options = [f"--layers={','.join(['set', *layers])}", "--fallback"]
        return options + [f"--log-layers={','.join(logged)}"] * bool(logged)

    def confine(self, path: str, override: Override | None) -> Program:
        file, found = self._tree.on_host(path), self._policy_file(path)
        in_root: list[str | Path] = ["--root", self._tree.root]
        if override and override.dlopen is not None:
            libraries = self._policy_file(path, ".dlopen")
            libraries.parent.mkdir(parents=True, exist_ok=True)
            libraries.write_text(json.dumps([{"path": library} for library in override.dlopen]))
            in_root += ["--dl-file", libraries]
        if in_root[2:] or not found.exists():
            found.parent.mkdir(parents=True, exist_ok=True)
            run(self._sysembed, "extract", *in_root, file, "-o", found)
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

        carried = self._inspect(file)
        # A filter that it came with stays, so the image allows it no more than that did.
        options = [
            *in_root,
            *self._layer_options(path, override, carried),
            *policies,
            "--action",
            action,
            "--add",
            "--signed-children",
            "--allow-incomplete",
            *(f"--deny={name}" for name in (override.deny if override else ())),
        ]
        run(self._sysembed, "embed", file, *options, "-o", file)
        package = self._tree.entries[path].package
        if package != STOCK and path not in self.kept:
            self._keep_debug_file(path)
        policy = self._inspect(file)
        # For hundreds of programs these would be most of the report.
        if package == STOCK:
            policy.pop("transitions", None)
        if "modules" in policy:
            policy["modules"] = [path, *(library["path"] for library in policy["modules"][1:])]
        policy["warnings"] += [INCOMPLETE] * (action == "errno" and not is_vouched_for)
        execs, open_execs = extracted["execs"], extracted["open_execs"]
        if "exec" not in policy["powers"]:
            execs, open_execs = [], []
        elif not (execs or open_execs) or not is_vouched_for:
            open_execs = open_execs or ["the program"]
        return Program(path, package, policy, execs, open_execs, "filters" in carried)

    def link_debug_files(self, programs: list[Program]) -> None:
        """A policy names a library by the path that the loader takes, which may hold links."""
        for path in sorted({path for p in programs for path in p.policy.get("modules", ())}):
            real, link = self._tree.resolve(path), self._debug / os.path.normpath(path).lstrip("/")
            if real in self.kept and not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(os.path.relpath(self._debug / real.lstrip("/"), link.parent))
                self.kept.append(os.path.normpath(path))

    def confine_all(
        self, paths: list[str], overrides: dict[str, Override], debug_files: list[Path]
    ) -> list[Program]:
        def confine(path: str) -> Program:
            try:
                return self.confine(path, overrides.get(path))
            except ImageError as error:
                raise ImageError(
                    f"{path}: {str(error).replace(str(self._tree.root), '')}"
                ) from None

        with (
            facts_in_reach(self._tree, debug_files),
            ThreadPoolExecutor(len(os.sched_getaffinity(0))) as workers,
        ):
            return list(workers.map(confine, paths))
