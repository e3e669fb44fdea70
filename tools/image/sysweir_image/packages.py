# SPDX-License-Identifier: MIT
"""Builds packages from source. A result is kept under a digest of all that decides it."""

import functools
import hashlib
import re
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from sysweir_run.host import cache_directory

from .files import digest_of, files_under, is_output
from .host import LLVM, ImageError, Installation, run, step
from .recipe import Recipe, environment

COMPILER = "sysweir-image-cc"


@dataclass(frozen=True)
class Flavour:
    """How a package is compiled."""

    arch: str
    layers: str
    log: frozenset[str] = frozenset()

    @property
    def level(self) -> str:
        return "none" if self.layers == "set" else self.layers

    def flags(self) -> list[str]:
        logged = [f"-fsysweir-log={layer}" for layer in sorted(self.log - {"set"})]
        return [f"--target={self.arch}-linux-musl", f"-fsysweir={self.level}", *logged, "-g1"]


def _is_not_source(directory: str, names: list[str]) -> list[str]:
    return [name for name in names if name == ".git" or is_output(Path(directory, name))]


class Builder:
    def __init__(self, here: Installation, recipes: dict[str, Recipe]) -> None:
        self._here, self._recipes = here, recipes
        self._store = cache_directory() / "packages"
        self.build = functools.cache(self._build)
        self._toolchain = functools.cache(self._digest_toolchain)

    def compiler(self, flavour: Flavour, work: Path) -> list[str | Path]:
        """No path of this machine gets into what it makes."""
        maps = {work: "/build", self._here.lib: "/usr/lib/sysweir"}
        return [
            *("env", f"SYSWEIR_LIB={self._here.lib}", f"SYSWEIR_BUILD={work}"),
            self._here.sources / "scripts/cached-cc.sh",
            *flavour.flags(),
            *(f"-ffile-prefix-map={real}={shown}" for real, shown in maps.items()),
        ]

    def _digest_toolchain(self, flavour: Flavour) -> str:
        lib, sysroot = self._here.lib, "sysroot" + "-cfi" * (flavour.layers == "cfi")
        parts = [
            "sysweir-plugin.so",
            "ld.lld",
            "python/sysweir_cc.py",
            "sources/scripts/sources.txt",
        ]
        parts += [f"{flavour.arch}/{sysroot}/usr/lib/libc.a", "python/sysweir_image/recipe.py"]
        return digest_of((lib / part for part in parts), lib) + str(
            (LLVM / "clang").stat().st_mtime
        )

    def _needs(self, name: str) -> list[str]:
        direct = self._recipes[name].depends
        return list(dict.fromkeys(n for first in direct for n in (*self._needs(first), first)))

    def _build(self, name: str, flavour: Flavour) -> Path:
        """Returns a root with the package's own files."""
        recipe = self._recipes[name]
        needed = [self.build(other, flavour) for other in self._needs(name)]
        self._store.mkdir(parents=True, exist_ok=True)
        with (
            step(f"{name} ({flavour.layers})"),
            tempfile.TemporaryDirectory(dir=self._store, prefix="work.") as scratch,
        ):
            work, source = Path(scratch).resolve(), ""
            if recipe.directory:
                shutil.copytree(
                    recipe.directory, work / "src", symlinks=True, ignore=_is_not_source
                )
                source = digest_of(files_under(work / "src"), work)
            inputs = (recipe.commands, source, flavour.flags(), self._toolchain(flavour), needed)
            kept = self._store / f"{name}-{hashlib.sha256(ascii(inputs).encode()).hexdigest()[:24]}"
            if not kept.exists():
                self._make(recipe, flavour, needed, work)
                # Another build may have got there first.
                if not kept.exists():
                    (work / "root").rename(kept)
        return kept

    def _variables(self, flavour: Flavour, work: Path) -> dict[str, str]:
        """Build systems copy $CC into programs, so it is a script with a fixed name."""
        script = work / "bin" / COMPILER
        script.parent.mkdir()
        words = shlex.join(map(str, self.compiler(flavour, work)))
        script.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        script.chmod(0o755)

        cross = (self._here.lib / f"cross/{flavour.arch}.ini").read_text()
        (work / "meson.ini").write_text(re.sub("(?m)^c = .*", f"c = '{COMPILER}'", cross))
        return {
            **environment(
                COMPILER, f"{work}/bin", flavour.arch, flavour.level, "/usr", f"{work}/root"
            ),
            "MESON_CROSS_FILE": f"{work}/meson.ini",
            "GIT_CEILING_DIRECTORIES": str(work),
        }

    def _make(self, recipe: Recipe, flavour: Flavour, needed: list[Path], work: Path) -> None:
        root = work / "root"
        root.mkdir()
        for other in needed:
            shutil.copytree(other, root, symlinks=True, dirs_exist_ok=True)
        theirs = [path for path in files_under(root) if path.is_symlink() or path.is_file()]
        if not recipe.directory:
            run(self._here.sources / "scripts/unpack.sh", recipe.name, work / "src")

        log = self._store / f"{recipe.name}.log"
        try:
            with log.open("wb") as output:
                recipe.run(work / "src", self._variables(flavour, work), output)
        except ImageError as error:
            tail = "\n".join(log.read_text(errors="replace").splitlines()[-30:])
            raise ImageError(f"{error}\n{tail}\nThe whole log is {log}") from None
        for path in theirs:
            path.unlink(missing_ok=True)
        if not any(path.is_file() for path in files_under(root)):
            raise ImageError(f"{recipe.name} installed nothing: its files go under $DESTDIR$PREFIX")
