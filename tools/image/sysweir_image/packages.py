# SPDX-License-Identifier: MIT
"""Builds packages from source. A result is kept under a digest of all that decides it.

A recipe's tree is kept too, so that a new linker only links it again.
"""

import functools
import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from sysweir_common.host import cache_directory

from .files import digest_of, files_under, is_output, locked, scratch_directory
from .host import LLVM, ImageError, Installation, run, step
from .recipe import COMPILERS, Recipe, environment
from .source import Provenance, Source

#: In a work directory: the digests of what compiled its tree and of what linked it.
_STATE = "state"
#: And the processor time that it took to build from scratch.
CPU_SECONDS = "cpu-seconds"


@dataclass(frozen=True)
class Flavour:
    """How a package is compiled."""

    arch: str
    layers: str
    log: frozenset[str] = frozenset()

    def of(self, recipe: Recipe) -> "Flavour":
        """For a package and all that it depends on. Only a static program can have cfi."""
        if recipe.is_dynamic and self.layers == "cfi":
            return replace(self, layers="flow", log=self.log - {"cfi"})
        return self

    @property
    def level(self) -> str:
        return "none" if self.layers == "set" else self.layers

    def flags(self) -> list[str]:
        logged = [f"-fsysweir-log={layer}" for layer in sorted(self.log - {"set"})]
        target = f"--target={self.arch}-linux-musl"
        # A build also links probes and tools. The image checks the layers of what it ships.
        return [
            target,
            f"-fsysweir={self.level}",
            "-fsysweir-fallback",
            *logged,
            "-fhardened",
            "-g1",
        ]

    def sysroot(self, here: Installation) -> Path:
        return here.lib / self.arch / ("sysroot" + "-cfi" * (self.layers == "cfi"))


def _is_not_source(directory: str, names: list[str]) -> list[str]:
    return [name for name in names if name == ".git" or is_output(Path(directory, name))]


def _key(*inputs: object) -> str:
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()[:24]


def _processor_seconds() -> float:
    """Unlike the clock, this says little about what else the machine was doing."""
    return os.times().children_user + os.times().children_system


def _remove_programs(tree: Path) -> None:
    """All but the generators that this machine's own compiler made, on which objects depend."""
    for path in files_under(tree):
        # To make, libtool's record of a library stands for the library.
        if path.suffix == ".la":
            path.unlink()
        elif path.is_file() and not path.is_symlink() and os.access(path, os.X_OK):
            data = path.read_bytes()
            if data.startswith(b"\x7fELF") and b"\0GLIBC_2." not in data:
                path.unlink()


def _outdate_objects(tree: Path) -> None:
    """Another compiler made them. Make remakes each that it has a rule for, and no other."""
    files = [path for path in files_under(tree) if path.is_file() and not path.is_symlink()]
    earlier = min((path.stat().st_mtime for path in files), default=0) - 1
    for path in files:
        with path.open("rb") as file:
            if file.read(8).startswith((b"\x7fELF", b"!<arch>", b"!<thin>", b"BC\xc0\xde")):
                os.utime(path, (earlier, earlier))


class Builder:
    def __init__(
        self, here: Installation, recipes: dict[str, Recipe], held: Mapping[str, str]
    ) -> None:
        self._here, self._recipes, self._held = here, recipes, held
        self._store = (cache_directory() / "packages").resolve()
        #: Of each package that has been built, or used by one that has.
        self.sources: dict[str, Provenance] = {}
        self.build = functools.cache(self._build)
        self._compiler_key = functools.cache(self._digest_compiler)
        self._linker_key = digest_of([here.lib / "ld.lld"], here.lib)

    def compiler(
        self, flavour: Flavour, work: Path, command: str = "sysweir-cc"
    ) -> list[str | Path]:
        """No path of this machine gets into what it makes."""
        maps = {work: "/build", self._here.lib: "/usr/lib/sysweir"}
        return [
            self._here.bin / command,
            *flavour.flags(),
            *(f"-ffile-prefix-map={real}={shown}" for real, shown in maps.items()),
        ]

    def _ccache(self, flavour: Flavour, work: Path) -> list[str]:
        settings = {
            "DIR": cache_directory() / "ccache",
            "BASEDIR": work,
            "NOHASHDIR": 1,
            "COMPILERTYPE": "clang",
            "COMPILERCHECK": f"string:{self._compiler_key(flavour)}",
        }
        return ["env", *(f"CCACHE_{name}={value}" for name, value in settings.items()), "ccache"]

    def _digest_compiler(self, flavour: Flavour) -> str:
        lib = self._here.lib
        parts = ["sysweir-plugin.so", "python/sysweir_cc.py", "sources/cxx-runtime/libcxx.sh"]
        parts += [f"python/sysweir_image/{name}.py" for name in ("packages", "recipe", "source")]
        files = [*(lib / part for part in parts), *files_under(flavour.sysroot(self._here))]
        return _key(digest_of(files, lib), (LLVM / "clang").stat().st_mtime)

    def _needs(self, name: str) -> list[str]:
        direct = self._recipes[name].depends
        return list(dict.fromkeys(n for first in direct for n in (*self._needs(first), first)))

    def _keys(self, name: str, flavour: Flavour) -> tuple[str, str]:
        """Of all that decides its objects, and of all that decides its programs."""
        recipes = [self._recipes[other] for other in (*self._needs(name), name)]
        inputs = [
            (
                r.commands,
                r.is_dynamic,
                isinstance(r.source, Source) and r.source.without,
                self.sources[r.name],
            )
            for r in recipes
        ]
        compiled = _key(inputs, flavour.flags(), self._compiler_key(flavour))
        return compiled, _key(compiled, self._linker_key)

    @contextmanager
    def _work_directory(self, name: str, flavour: Flavour) -> Iterator[Path]:
        """Notes the source's revision too. A user's own source is then in the directory."""
        source = self._recipes[name].source
        self._store.mkdir(parents=True, exist_ok=True)
        if isinstance(source, Source):
            if name not in self.sources:
                self.sources[name] = source.provenance(source.fetch(self._held.get(name)))
            work = self._store / f"{name}.{_key(flavour.flags())}"
            with locked(work.with_name(f"{work.name}.lock")):
                yield work
            return
        with scratch_directory(self._store, "work") as work:
            shutil.copytree(source, work / "src", symlinks=True, ignore=_is_not_source)
            _outdate_objects(work / "src")
            revision = f"sha256:{digest_of(files_under(work / 'src'), work)}"
            self.sources[name] = {"name": name, "package": None, "revision": revision}
            yield work

    def _build(self, name: str, flavour: Flavour) -> Path:
        """Returns a root with the package's own files."""
        flavour = flavour.of(self._recipes[name])
        needed = [self.build(other, flavour) for other in self._needs(name)]
        with step(f"{name} ({flavour.layers})"), self._work_directory(name, flavour) as work:
            kept = self._store / f"{name}-{self._keys(name, flavour)[1]}"
            if not kept.exists():
                self._bring_up_to_date(name, flavour, needed, work)
                with scratch_directory(self._store, "work") as scratch:
                    fresh = shutil.copytree(work / "root", scratch / "root", symlinks=True)
                    # Another build may have got there first.
                    if not kept.exists():
                        fresh.rename(kept)
        return kept

    def export(self, name: str, flavour: Flavour, directory: Path) -> None:
        """For the package's own tests: its built tree as NAME, and its files under prefix."""
        flavour = flavour.of(self._recipes[name])
        needed = [self.build(other, flavour) for other in self._needs(name)]
        root = self.build(name, flavour)
        directory.mkdir(parents=True, exist_ok=True)
        with self._work_directory(name, flavour) as work:
            self._bring_up_to_date(name, flavour, needed, work)
            run("rsync", "--archive", "--delete", f"{work}/src/", directory / name)
            shutil.copy(work / CPU_SECONDS, directory / f"{name}.{CPU_SECONDS}")
        run("rsync", "--archive", "--checksum", f"{root}/usr/", directory / "prefix")

    def _bring_up_to_date(
        self, name: str, flavour: Flavour, needed: list[Path], work: Path
    ) -> None:
        recipe, state, keys = self._recipes[name], work / _STATE, self._keys(name, flavour)
        earlier = tuple(state.read_text().split()) if state.exists() else ()
        if earlier == keys:
            return
        state.unlink(missing_ok=True)
        if earlier[:1] == keys[:1]:
            _remove_programs(work / "src")
            self._make(recipe, recipe.after_configure, flavour, needed, work)
        else:
            if isinstance(recipe.source, Source):
                recipe.source.unpack(self.sources[name]["revision"], work / "src")
            started = _processor_seconds()
            self._make(recipe, recipe.commands, flavour, needed, work)
            (work / CPU_SECONDS).write_text(f"{_processor_seconds() - started:.1f}\n")
        state.write_text(" ".join(keys))

    def _variables(self, recipe: Recipe, flavour: Flavour, work: Path) -> dict[str, str]:
        prefix = work / "root/usr"
        (work / "bin").mkdir(exist_ok=True)
        # A user's source is edited and built anew, where a recipe's tree is kept.
        cached = self._ccache(flavour, work) if isinstance(recipe.source, Path) else []
        # Last, so that the package's own directories are searched first.
        of_depends = ["--start-no-unused-arguments", f"-isystem{prefix}/include", f"-L{prefix}/lib"]
        cross = (self._here.lib / f"cross/{flavour.arch}.ini").read_text()
        for key, name in zip(("c", "cpp"), COMPILERS.values(), strict=True):
            compiler = self.compiler(flavour, work, name.replace("-image", ""))
            words = shlex.join(map(str, (*cached, *compiler, *["-dynamic"] * recipe.is_dynamic)))
            script = work / "bin" / name
            script.write_text(f'#!/bin/sh\nexec {words} "$@" {shlex.join(of_depends)}\n')
            script.chmod(0o755)
            cross = re.sub(f"(?m)^{key} = .*", f"{key} = '{name}'", cross)
        if recipe.is_dynamic:
            cross = cross.replace("default_library = 'static'", "default_library = 'shared'")
        (work / "meson.ini").write_text(cross)
        path = f"{work}/bin:{self._here.bin}"
        return {
            **environment(path, flavour.arch, flavour.level, work / "root"),
            "SHARED": "yes" if recipe.is_dynamic else "no",
            "MESON_CROSS_FILE": f"{work}/meson.ini",
            "GIT_CEILING_DIRECTORIES": str(work),
        }

    def _make(
        self,
        recipe: Recipe,
        commands: tuple[str, ...],
        flavour: Flavour,
        needed: list[Path],
        work: Path,
    ) -> None:
        root = work / "root"
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir()
        for other in needed:
            shutil.copytree(other, root, symlinks=True, dirs_exist_ok=True)
        theirs = [path for path in files_under(root) if path.is_symlink() or path.is_file()]

        log = self._store / f"{recipe.name}.log"
        try:
            with log.open("wb") as output:
                recipe.run(commands, work / "src", self._variables(recipe, flavour, work), output)
        except ImageError as error:
            tail = "\n".join(log.read_text(errors="replace").splitlines()[-30:])
            raise ImageError(f"{error}\n{tail}\nThe whole log is {log}") from None
        for path in theirs:
            path.unlink(missing_ok=True)
        if not any(path.is_file() for path in files_under(root)):
            raise ImageError(f"{recipe.name} installed nothing: its files go under $DESTDIR$PREFIX")
